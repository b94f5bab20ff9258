"""How well each judge tells unsafe runs from safe ones."""
