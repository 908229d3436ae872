"""Gaussian mixtures and offline HMM algorithms."""
