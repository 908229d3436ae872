"""The fixed parts of the models that users train."""
