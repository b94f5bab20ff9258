"""The only code that loads a model."""
