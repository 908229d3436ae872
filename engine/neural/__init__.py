"""The built-in phone model: its networks, confidence, styles and voiceprints."""
