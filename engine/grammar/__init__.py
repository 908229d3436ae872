"""Phrases and JSGF to word graphs."""
