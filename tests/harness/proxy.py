"""A proxy on the loopback interface, through which a test disturbs requests to its S3 server."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness import s3

Hook = Callable[[str, str], int | None]
"""Sees a request's method and path. Returns a status to answer with, or None to pass it on."""


@contextmanager
def proxied(hook: Hook) -> Iterator[dict[str, str]]:
    """Storage options that lead through `hook`."""
    upstream = urlsplit(os.environ[s3.ENDPOINT_VARIABLE]).netloc

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if status := hook(self.command, self.path):
                self.send_error(status)
                return
            with closing(HTTPConnection(upstream)) as connection:
                # The signature covers the Host header, so that goes on unchanged.
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    if name.lower() not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.read())

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, *_: object, **__: object) -> None:
            """Keeps the test's output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield s3.storage_options() | {"aws_endpoint": f"http://127.0.0.1:{server.server_port}"}
        finally:
            server.shutdown()
