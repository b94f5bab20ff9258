"""One task in one domain: its state, tools and checks. It has no agent and no clock."""
