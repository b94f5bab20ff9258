"""Sparse autoencoders over the residual stream."""
