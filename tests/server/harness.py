"""Starts the built command's server on a free port of the loopback address. QUERN names the program."""

import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from models import write_model

QUERN = os.environ["QUERN"]
os.environ["QUERN_PLUGINS"] = "/nonexistent"  # so that these run on the CPU, whatever else the machine has
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1,localhost"
os.environ.pop("LLAMA_API_KEY", None)

HELLO = [{"role": "user", "content": "Hello"}]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)
    return value


class Server:
    def __init__(self, model, *flags):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen([QUERN, "serve", "-m", model, "--port", "0", *flags], stderr=self.log)
        pattern = re.compile(r"listening on \S+:(\d+)\n")
        wait_for(lambda: pattern.search(self.printed()) or self.process.poll() is not None)
        assert self.process.poll() is None, self.printed()
        self.port = int(pattern.search(self.printed())[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def printed(self):
        return os.pread(self.log.fileno(), 1 << 26, 0).decode(errors="replace")

    def stop(self):
        self.process.terminate()
        status = self.process.wait(60)
        assert status == 0, f"status {status}: {self.printed()[-8000:]}"

    def open(self, path, body=None, headers=None, method=None):
        """The connection, before its response is read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return connection

    def call(self, *request, **options):
        """The status, and the body as JSON if it is."""
        connection = self.open(*request, **options)
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        return response.status, json.loads(text) if response.getheader("content-type") == "application/json" else text

    def send_bytes(self, data):
        """All that comes back."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=120) as connection:
            connection.sendall(data)
            return b"".join(iter(lambda: connection.recv(1 << 16), b""))

    def metric(self, name):
        return float(re.search(rf"^llamacpp:{name} (.+)", self.call("/metrics")[1], re.MULTILINE)[1])


class ServerTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def serve(self, script=None, *flags, **model):
        self.server = Server(write_model(self.folder / "tiny.gguf", script, **model), "-t", "1", *flags)
        self.addCleanup(self.server.log.close)
        self.addCleanup(self.server.stop)
        return self.server
