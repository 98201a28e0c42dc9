"""The SQLite database of a library, and the index segments derived from it."""
