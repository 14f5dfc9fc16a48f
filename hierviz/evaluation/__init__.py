"""Predictions, metrics, decisions and intervals."""
