"""Values in, Plotly figures out; and their export as files."""
