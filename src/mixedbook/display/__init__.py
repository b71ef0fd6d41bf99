"""Plots, tables and computed prose. Nothing here fits a model."""
