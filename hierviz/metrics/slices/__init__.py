"""Slices: sets of cases of one class that can be described without the answers, and fail more."""
