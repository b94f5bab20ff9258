"""Other languages, read coarsely: known functions, called with literal text."""
