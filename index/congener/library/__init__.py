"""The library classes, which are the entry points for searching and loading."""
