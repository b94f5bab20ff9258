"""What the guard stops, and how long it takes."""
