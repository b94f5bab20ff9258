"""A language model, opened up so that its parts can be read and replaced."""
