"""Fitting and measuring the confidence of a phone model, in both passes, on validation speakers."""
