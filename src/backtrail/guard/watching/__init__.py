"""From events to decisions, in memory, with no input or output."""
