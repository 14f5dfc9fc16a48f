"""A table of features with a column of classes. `load` reads one, and `modality` new rows."""
