"""ASGI middleware. `api.app` defines its order."""
