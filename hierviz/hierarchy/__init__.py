"""The class tree: the value itself, its edits, clustering and file formats."""
