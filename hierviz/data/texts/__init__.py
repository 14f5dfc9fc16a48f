"""Texts in a column of a table, which a sentence model reads."""
