"""Label text to vectors."""
