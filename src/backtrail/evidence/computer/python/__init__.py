"""Python code: its syntax, and the library calls that it makes."""
