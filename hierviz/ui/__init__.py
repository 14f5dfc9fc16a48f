"""Shared widgets, session state and browser components."""
