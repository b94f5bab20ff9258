"""Finding circuits, steering them, and locating failures."""
