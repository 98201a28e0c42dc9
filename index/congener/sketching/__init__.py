"""The sketch API: fixed-width vectors from molecules, files and feature counts."""
