"""Samples to spectra, cepstra and pitch, causally."""
