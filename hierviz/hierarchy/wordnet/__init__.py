"""WordNet: what each class name means, names for groups, and the tree of WordNet's own ids."""
