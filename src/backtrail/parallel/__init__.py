"""Running one job on many items, across cores or on a Ray cluster."""

from backtrail.parallel.mapping import map_in_order

__all__ = ["map_in_order"]
