"""The `jobledger` command, one module per subcommand."""
