"""Grids of runs, here or on Ray."""
