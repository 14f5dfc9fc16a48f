"""Plotly figures and the report."""
