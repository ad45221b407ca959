#!/usr/bin/env python3
"""Time `quern serve` through its API, in turns with what each target names. Run it on an idle machine.

clients   16 clients at once, each with its own prompt, against llama-server: all their tokens over the time of all
single    one streaming client against `quern bench`
rewrite   a file that is given back with a small change, with speculation and without
prose     free prose, likewise
"""

import argparse
import json
import random
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

CLIENTS = 16
TOPICS = ["the history of windmills", "how glaciers shape valleys", "a day in a lighthouse", "why bread rises", "bees"]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
Timing = Callable[[int], float]  # a round's tokens per second


@contextmanager
def serving(*command: str | Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with subprocess.Popen([*command, "--port", port], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    OPENER.open(f"http://127.0.0.1:{port}/health").close()
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def stream(url: str, request: dict[str, Any]) -> float:
    """The speed from the first event to the last, as the client sees it."""
    body = json.dumps({**request, "stream": True, "stream_options": {"include_usage": True}}).encode()
    with OPENER.open(urllib.request.Request(url, body, {"content-type": "application/json"})) as response:
        events = [(time.perf_counter(), line) for line in response if line.startswith(b"data: {")]
    last = json.loads(events[-1][1].removeprefix(b"data: "))
    if "usage" not in last:
        raise SystemExit(f"{url} failed: {last}")
    tokens: int = last["usage"]["completion_tokens"]
    return (tokens - 1) / (events[-1][0] - events[0][0])


def clients(url: str, count: int, prompt: int, generate: int, seed: int) -> float:
    noise = random.Random(seed)
    # llama-server fails a reply that is not UTF-8, so the first tokens, which are single bytes, are banned.
    settings = {
        "max_tokens": generate,
        "ignore_eos": True,
        "seed": seed,
        "logit_bias": [[i, False] for i in range(300)],
    }
    requests = [{"prompt": [noise.randrange(1000, 30000) for _ in range(prompt)], **settings} for _ in range(count)]
    start = time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(partial(stream, url + "/completions"), requests))
    return count * generate / (time.perf_counter() - start)


def chat(url: str, texts: list[str], generate: int, seed: int) -> float:
    messages = [{"role": "user", "content": texts[seed % len(texts)]}]
    return stream(url + "/chat/completions", {"messages": messages, "max_tokens": generate, "temperature": 0})


def bench(command: list[str | Path], generate: int, _seed: int) -> float:
    flags = ["-p", "0", "-n", str(generate), "-r", "1", "-o", "json"]
    speed: float = json.loads(subprocess.check_output([*command, *flags]))[0]["avg_ts"]
    return speed


def compare(title: str, own: Timing, others: dict[str, Timing], rounds: int) -> None:
    """The other with the highest median counts."""
    speeds: dict[str, list[float]] = {name: [] for name in ("Quern", *others)}
    for seed in range(rounds):
        for name, timing in list({"Quern": own, **others}.items())[:: 1 if seed % 2 else -1]:
            speeds[name].append(timing(seed))
    best = max(others, key=lambda name: median(speeds[name]))
    ratios = sorted(mine / other for mine, other in zip(speeds["Quern"], speeds[best], strict=True))
    medians = ", ".join(f"{name} {median(each):.1f}" for name, each in speeds.items())
    print(f"{title}: {median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f}); tokens/s: {medians}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("test", choices=("clients", "single", "rewrite", "prose"))
    parser.add_argument("model", type=Path)
    parser.add_argument("--quern", type=Path, default="build/quern")
    parser.add_argument("--llama-server", type=Path, metavar="PATH")
    parser.add_argument("--draft-model", type=Path, metavar="GGUF", help="for rewrite and prose")
    parser.add_argument("--files", type=Path, nargs="+", default=[], help="to rewrite, one in each round")
    parser.add_argument("-t", "--threads", required=True)
    parser.add_argument("-p", "--prompt", type=int, default=128)
    parser.add_argument("-n", "--generate", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if (args.test == "clients" and not args.llama_server) or (args.test == "rewrite" and not args.files):
        parser.error("clients needs --llama-server, and rewrite needs --files")

    shared = ["-m", args.model, "-t", args.threads]
    with ExitStack() as stack:

        def start(*command: str | Path) -> str:
            return stack.enter_context(serving(*command, *shared))

        url = start(args.quern, "serve", *(["-md", args.draft_model] if args.draft_model else []))
        own: Timing
        others: dict[str, Timing]
        if args.test == "clients":
            room = ["-np", str(CLIENTS), "-c", str(CLIENTS * (args.prompt + args.generate + 64)), "-cram", "0"]
            peers = {f"llama-server -fa {fa}": start(args.llama_server, *room, "-fa", fa) for fa in ("on", "off")}
            others = {name: partial(clients, peer, CLIENTS, args.prompt, args.generate) for name, peer in peers.items()}
            own = partial(clients, url, CLIENTS, args.prompt, args.generate)
        elif args.test == "single":
            # Drafts would hide what the server costs.
            own = partial(clients, start(args.quern, "serve", "--draft", "0"), 1, 1, args.generate)
            others = {"quern bench": partial(bench, [args.quern, "bench", *shared], args.generate)}
        else:
            task = "Here is a file:\n\n```\n{}```\n\nWrite out the whole file again, and correct any spelling mistakes."
            texts = [task.format(path.read_text("utf-8")) for path in args.files if args.test == "rewrite"]
            texts = texts or [f"Write a long essay on {topic}." for topic in TOPICS]
            own = partial(chat, url, texts, args.generate)
            others = {"--draft 0": partial(chat, start(args.quern, "serve", "--draft", "0"), texts, args.generate)}
        compare(f"{args.test} {args.model.stem}", own, others, args.rounds)


if __name__ == "__main__":
    main()
