"""The FastAPI application, with its middleware and routes."""
