"""From the marks and rounds of a finished world to its results."""
