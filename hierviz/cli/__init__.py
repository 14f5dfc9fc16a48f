"""The `hierviz` command: one module per subcommand."""
