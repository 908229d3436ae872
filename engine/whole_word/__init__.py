"""Users' own whole-word models, as in Womack and Hansen (1999)."""
