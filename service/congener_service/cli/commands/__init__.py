"""The subcommands. Each imports the library lazily, to keep `--help` fast."""
