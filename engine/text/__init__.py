"""Typed English to words and phones."""
