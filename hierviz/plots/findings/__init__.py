"""Figures for a model that scores each finding on its own."""
