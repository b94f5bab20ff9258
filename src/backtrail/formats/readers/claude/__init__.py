"""Claude Code: its transcripts, and its headless streams."""
