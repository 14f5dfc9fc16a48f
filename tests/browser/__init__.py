"""The real app in a real browser. As a package, its tests can share one browser."""
