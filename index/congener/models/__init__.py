"""Options, queries, results and reports. Imports neither RDKit, numba nor SQLite."""
