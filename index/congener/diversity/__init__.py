"""numba kernels that compare many fingerprints with many: self-joins, clustering and MaxMin."""
