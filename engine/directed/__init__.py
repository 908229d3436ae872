"""Stress-directed recognition, as in Womack and Hansen (1996)."""
