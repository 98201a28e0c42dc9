"""CountSketch, the square-root sketch and their estimators, over arrays."""
