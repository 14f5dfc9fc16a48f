"""What is shown of a predicted case: its picture, and what is drawn over it."""
