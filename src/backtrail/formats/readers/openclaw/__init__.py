"""OpenClaw, and the pi agent that its format comes from."""
