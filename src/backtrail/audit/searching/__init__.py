"""Looking for failures: reconnaissance, planning, hunting and validation."""
