"""Manifests, corpora, and recordings as training sees them."""
