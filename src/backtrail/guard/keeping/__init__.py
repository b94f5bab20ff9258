"""A guarded run on disk: its journal, its snapshot and its decision log."""
