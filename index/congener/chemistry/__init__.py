"""Parsing, standardization, fingerprints and depiction: the only importer of RDKit."""
