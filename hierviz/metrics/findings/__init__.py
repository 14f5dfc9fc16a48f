"""The numbers of models that score each finding on its own."""
