"""Preparing corpora, and altering their audio."""
