"""What people add to a review: marks, reading lists, settings and the texts of its report."""
