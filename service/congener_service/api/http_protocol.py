"""Uvicorn's httptools protocol, extended to ignore the `Upgrade` header as RFC 9110 allows.

httptools stops at the end of an upgrade request's headers and never delivers its body. Java's
default client and `curl --http2` send `Upgrade: h2c`, so such a request is parsed a second time
without that header.
"""

from typing import Any

from httptools import HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Set in the ASGI scope once the whole body is buffered, after which `receive` cannot block on it.
BODY_RECEIVED_KEY = "congener.body_received"


class UpgradeIgnoringProtocol(HttpToolsProtocol):
    """Serves an upgrade request as an ordinary HTTP/1.1 request."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.parser = _RequestParser(self)

    def on_headers_complete(self) -> None:
        """Start the request, unless it will be parsed again."""
        if not self.is_upgrade_request():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        """End the request's body, unless the request will be parsed again."""
        if not self.is_upgrade_request():
            self.scope[BODY_RECEIVED_KEY] = True  # type: ignore[literal-required]
            super().on_message_complete()

    def is_upgrade_request(self) -> bool:
        """Return whether an `Upgrade` header stops the parser. CONNECT stops it regardless."""
        return self.parser.should_upgrade() and self.parser.get_method() != b"CONNECT"

    def serialize_head_without_upgrade(self) -> bytes:
        """Return the current request's line and headers, without `Upgrade`."""
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])


class _RequestParser(HttpRequestParser):
    def __init__(self, protocol: UpgradeIgnoringProtocol) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own parser
        self._protocol = protocol

    def feed_data(self, data: Any) -> None:
        protocol = self._protocol
        while True:
            try:
                return HttpRequestParser.feed_data(protocol.parser, data)
            except HttpParserUpgrade as upgrade:
                if not protocol.is_upgrade_request():
                    raise
                data = protocol.serialize_head_without_upgrade() + data[upgrade.args[0] :]
                # After `Connection: close`, the old parser would discard all further data.
                protocol.parser = _RequestParser(protocol)
