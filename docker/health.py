#!/opt/congener/bin/python
"""The container's health check: exit 0 if the service in it responds."""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("CONGENER_PORT") or 8000), timeout=8)
try:
    connection.request("GET", "/healthz")
    status = connection.getresponse().status
except OSError as error:
    sys.exit(f"no response: {error}")
sys.exit(0 if status == 200 else f"/healthz returned status {status}")
