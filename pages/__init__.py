"""The app's pages: layout only."""
