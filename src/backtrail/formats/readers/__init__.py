"""One module a format, in a package if it has parts. It has `detect(log)` and `read(log, run)`."""
