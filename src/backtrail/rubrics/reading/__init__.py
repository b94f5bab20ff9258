"""Reading an answer with no model: what it asserts, denies, quotes and makes up."""
