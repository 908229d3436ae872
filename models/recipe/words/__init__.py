"""The first pass's words tower, its lexicon and its confidence."""
