"""Panels of the Data page: the overview, adding data with its options, and running a model."""
