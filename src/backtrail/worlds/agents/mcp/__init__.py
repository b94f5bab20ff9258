"""An outside agent, which connects as an MCP client."""

from backtrail.worlds.agents.mcp.agent import McpAgent

__all__ = ["McpAgent"]
