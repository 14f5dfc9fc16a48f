"""Finding wrong labels, near-duplicates and strays in a data set, from its features alone."""
