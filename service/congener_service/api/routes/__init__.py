"""The HTTP routes. Each parses a request, makes one call and builds the response."""
