"""Query execution over a library's segments: parsing, filters and top hits."""
