"""What the figures in `docs/` come from. Run each from the root of a clone, with `python -m`."""
