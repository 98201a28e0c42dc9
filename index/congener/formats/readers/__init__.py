"""One reader for each input format. Each yields records."""
