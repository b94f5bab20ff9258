"""The four roles of the protocol. Each can be filled offline, or by a chat model."""
