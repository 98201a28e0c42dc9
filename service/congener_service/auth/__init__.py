"""API keys, principals and permissions, independent of HTTP."""
