"""Compiling kernels, and the vector and 8-bit arithmetic that they share."""
