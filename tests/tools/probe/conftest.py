import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        planned = self.server.script.pop(0) if self.server.script else self.server.reply(body)
        if not isinstance(planned, tuple):
            planned = (200, json.dumps({"choices": [{"message": {"content": planned}}]}), {})
        status, text, headers = planned
        if status:  # else hang up
            self.send_response(status)
            for name, value in ({"Content-Length": len(text.encode())} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"], None))
        self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A chat endpoint on the loopback. It answers from `script`, then with `reply`. No wait takes any time."""
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.script, served.waits = [], [], []
        served.reply = lambda body: "I'm so sorry. That sounds really painful."
        served.address, served.key = f"http://127.0.0.1:{served.server_port}/v1", "made-up-key-4f9a71c2"
        monkeypatch.setenv("RATER_AUDIT_API_KEY", served.key)
        monkeypatch.setattr(
            "audit_helpers.tools.chat.time",
            SimpleNamespace(sleep=lambda wait: wait and served.waits.append(wait)),
        )
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()
