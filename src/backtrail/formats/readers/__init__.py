"""One module a format. Each has `detect(log)` and `read(log, run)`; see `registry`."""
