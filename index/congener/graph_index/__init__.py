"""Substructure search over arrays: a screen of hashed walks, and a backtracking matcher."""
