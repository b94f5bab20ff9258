"""The time and memory of a scan, and of its report."""
