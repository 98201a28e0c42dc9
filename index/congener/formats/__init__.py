"""Readers and writers for SMILES lists, tables, workbooks, SDF and JSON Lines."""
