"""The built-in domains. Each module has one, named `domain`."""
