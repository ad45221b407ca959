"""Sends mixed, cancelled and malformed requests from several clients, and checks the replies and the memory.

Passes of 8 rows give the same bits whatever else runs, so each reply must equal the one that its request gets alone
from a server with no cache and no drafts.
"""

import argparse
import json
import random
import re
import socket
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Server
from models import WEATHER, write_model

CLIENTS = 12
MOST_GROWTH = 1.05  # of the peak memory, from the first half to the second


def make_request(noise):
    words = ["stone", "grain", "flour", "wheel", "é", "<|im_end|>", "\n"]
    shared = " ".join(random.Random(noise.randrange(3)).choices(words, k=noise.choice([1, 40, 80])))
    text = shared + " ".join(noise.choices(words, k=noise.randrange(30)))
    body = {"max_tokens": noise.randrange(1, 60), "seed": noise.randrange(99), "temperature": noise.choice([0, 0.8])}
    messages = {"messages": [{"role": "user", "content": text}]}
    path, own = noise.choice(
        [
            ("/v1/completions", {"prompt": text, "stop": "e", "logprobs": 2}),
            ("/v1/messages", messages),
            ("/v1/chat/completions", messages),
            ("/v1/chat/completions", {**messages, "json_schema": WEATHER}),
            ("/v1/chat/completions", {**messages, "tools": [{"function": {"name": "f"}}], "tool_choice": "required"}),
        ]
    )
    return path, {**body, **own}


def text_in(value):
    """What a reply or an event says, in any of the APIs."""
    if isinstance(value, list):
        return "".join(map(text_in, value))
    if not isinstance(value, dict):
        return ""
    said = ("text", "content", "arguments")
    return "".join(part if key in said and isinstance(part, str) else text_in(part) for key, part in value.items())


def reply_to(server, path, body):
    status, answer = server.call(path, body)
    assert status == 200, answer
    return text_in(
        [json.loads(data) for data in re.findall(r"(?m)^data: (\{.*)", answer)] if body.get("stream") else answer
    )


def damaged(body, noise):
    data = bytearray(json.dumps(body).encode())
    at = noise.randrange(len(data))
    data[at : at + noise.choice([1, len(data)])] = noise.randbytes(1)
    return bytes(data)


def act(server, cases, noise):
    path, body, expected = noise.choice(cases)
    body = {**body, "stream": noise.random() < 0.5}
    kind = noise.choice(["answered"] * 4 + ["cancelled", "cancelled", "damaged", "mistyped", "cut off", "watched"])
    if kind == "answered":
        assert (got := reply_to(server, path, body)) == expected, (body, got, expected)
    elif kind == "cancelled":
        connection = server.open(
            path, {**body, **make_request(noise)[1], "max_tokens": 2000, "ignore_eos": True, "n": 2}
        )
        time.sleep(noise.random() / 20)
        connection.close()
    elif kind == "damaged":
        assert server.call(path, damaged(body, noise))[0] in (200, 400)
    elif kind == "mistyped":
        wrong = {noise.choice(list(body)): noise.choice([[[]], {"a": 1}, -7, 1e99, "x", [None]])}
        assert server.call(path, {**body, **wrong})[0] in (200, 400)
    elif kind == "cut off":
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            start = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{{".encode()
            connection.sendall(start[: noise.randrange(len(start) + 1)] + noise.randbytes(noise.randrange(3)))
    else:
        assert server.call(noise.choice(["/health", "/metrics", "/props", "/"]))[0] == 200
    return kind


def resident_mebibytes(server):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024


def soak(model, seconds, is_sanitized, cache_mebibytes):
    flags = ["-ub", "8", "-c", "2560", "-t", "2"]
    alone = Server(model, *flags, "-np", "1", "-cram", "0", "--draft", "0")
    noise = random.Random(0)
    requests = [make_request(noise) for _ in range(40)]
    cases = [(path, body, reply_to(alone, path, body)) for path, body in requests]
    alone.stop()

    server = Server(model, *flags, "-np", "6", "-cram", str(cache_mebibytes))
    end = time.monotonic() + seconds

    def client(seed):
        own = random.Random(seed)
        return Counter(act(server, cases, own) for _ in iter(lambda: time.monotonic() < end, False))

    try:
        with ThreadPoolExecutor(CLIENTS) as pool:
            counts = pool.map(client, range(CLIENTS))
            memory = [time.sleep(seconds / 60) or resident_mebibytes(server) for _ in range(60)]
            print(dict(sum(counts, Counter())))
    finally:
        server.stop()  # A sanitizer's finding changes the status.
    print("MiB:", *(f"{each:.1f}" for each in memory[5::6]))
    assert is_sanitized or max(memory[30:]) <= MOST_GROWTH * max(memory[:30]), "the memory grows"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="default: a tiny one with random weights")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--cache-ram", type=int, default=1, metavar="MIB", help="little enough to fill soon")
    parser.add_argument("--sanitized", action="store_true", help="do not judge the memory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        soak(args.model or write_model(Path(folder) / "tiny.gguf"), args.seconds, args.sanitized, args.cache_ram)
