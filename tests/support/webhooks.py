"""An application that receives webhooks on loopback."""

import base64
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_" + base64.b64encode(b"twenty-four random bytes").decode()


@contextmanager
def receiving():
    """It answers with each of its `statuses` in turn, and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        server.settings = {
            "webhook_urls": f"http://127.0.0.1:{server.server_port}/hook?token=t0k",
            "webhook_secret": SECRET,
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
