"""The attribution methods that question a language model. Needs the `models` extra."""
