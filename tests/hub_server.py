"""As much of the Hugging Face hub as a download needs."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

REPOSITORY, COMMIT = "someone/model", "1" * 40


class Handler(BaseHTTPRequestHandler):
    def content(self, path):
        files = {file.name: file.read_bytes() for file in self.server.folder.iterdir()}
        if path.startswith(f"/api/models/{REPOSITORY}/tree/"):
            rows = [{"type": "file", "path": name, "size": len(data), "oid": name} for name, data in files.items()]
            return json.dumps(rows).encode()
        if path.startswith(f"/api/models/{REPOSITORY}"):
            return json.dumps({"id": REPOSITORY, "sha": COMMIT}).encode()
        return files.get(path.removeprefix(f"/{REPOSITORY}/resolve/{COMMIT}/"))

    def do_HEAD(self):
        path = urlsplit(self.path).path
        self.server.requests.append((path, self.headers["User-Agent"]))
        content = self.content(path)
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", len(content or b""))
        if content:
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
        else:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD() or b"")

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    """The folder as someone/model. The server's `requests` are paths with their user agents."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests, server.url = folder, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
