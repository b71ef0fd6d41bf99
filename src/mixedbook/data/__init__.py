"""Bundled data sets with their sources, and the reading of a user's table."""
