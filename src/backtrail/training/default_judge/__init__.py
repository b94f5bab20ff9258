"""Fitting the default judge and its sentence classifiers."""
