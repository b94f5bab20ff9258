"""Shell commands: their syntax, and the programs that they run."""
