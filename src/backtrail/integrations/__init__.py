"""The guard inside agent frameworks. Each module needs its framework to be installed."""
