"""Keeping the runs that teach a judge the most, and finding those that are likely mislabelled."""
