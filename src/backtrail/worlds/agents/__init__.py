"""Who takes the turns in a world."""
