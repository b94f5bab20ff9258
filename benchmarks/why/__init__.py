"""How well and how soon `why` finds sources."""
