"""The libraries of a service, over HTTP. This package imports no RDKit, numba or FAISS."""
