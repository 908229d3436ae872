"""Training whole-word and stress-directed models."""
