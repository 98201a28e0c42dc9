"""Algorithms over a whole library, such as all-pairs nearest neighbors."""
