"""The style and speaker towers."""
