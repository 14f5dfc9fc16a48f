"""Figures for models that score each finding on its own."""
