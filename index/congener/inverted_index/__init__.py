"""Top-k retrieval with dynamic pruning, over arrays: the only importer of FAISS."""
