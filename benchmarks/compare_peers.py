#!/usr/bin/env python3
"""Time Quern in turns with llama.cpp and ik_llama.cpp, and print a Markdown table.

Each round runs every engine and setting once on a model. A peer counts with the setting whose median is highest, and
the ratio is the median over the rounds of Quern's speed over the faster peer's. Run it on an idle machine.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Speeds = dict[str, list[float]]  # for each test, the tokens per second of each round


@dataclass(frozen=True)
class Contender:
    engine: str
    command: tuple[str, ...]


def contenders(args: argparse.Namespace) -> list[Contender]:
    found = [Contender("Quern", (args.quern, "bench"))]
    if args.llama_cpp:
        found += [Contender("llama.cpp", (args.llama_cpp, "-fa", flash)) for flash in "01"]
    if args.ik:
        found += [Contender("ik_llama.cpp", (args.ik, *flags)) for flags in ((), ("-rtr", "1", "-thp", "1"))]
    return found


def time_once(contender: Contender, model: Path, args: argparse.Namespace) -> dict[str, float]:
    flags = ["-m", str(model), "-p", args.prompt, "-n", args.generate, "-t", args.threads, "-r", args.repetitions]
    done = subprocess.run([*contender.command, *flags, "-o", "json"], capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{' '.join(contender.command)} failed on {model}: {done.stderr.strip()[-500:]}")
    # ik_llama.cpp writes log lines in among the results.
    lines = [line for line in done.stdout.splitlines() if line.startswith(("[", "]", "  "))]
    results = json.loads("\n".join(lines))
    return {f"tg{r['n_gen']}" if r["n_gen"] else f"pp{r['n_prompt']}": r["avg_ts"] for r in results}


def time_rounds(model: Path, args: argparse.Namespace) -> dict[Contender, Speeds]:
    speeds: dict[Contender, Speeds] = {contender: {} for contender in contenders(args)}
    for _ in range(args.rounds):
        for contender, own in speeds.items():
            once = time_once(contender, model, args)
            print(model.stem, contender.engine, *contender.command[1:], once, file=sys.stderr)
            for test, speed in once.items():
                own.setdefault(test, []).append(speed)
    return speeds


def cells(speeds: dict[Contender, Speeds], test: str) -> list[str]:
    best: dict[str, list[float]] = {}
    for contender, own in speeds.items():
        best[contender.engine] = max(own[test], best.get(contender.engine, [0]), key=median)
    ours, *peers = best.values()
    ratio = median(a / b for a, b in zip(ours, max(peers, key=median), strict=True))
    return [*(f"{median(rounds):.1f}" for rounds in best.values()), f"{ratio:.2f}x"]


def print_row(*row: str) -> None:
    print("| " + " | ".join(row) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, metavar="GGUF")
    parser.add_argument("--quern", default="build/quern")
    parser.add_argument("--llama-cpp", metavar="PATH", help="llama.cpp's llama-bench")
    parser.add_argument("--ik", metavar="PATH", help="ik_llama.cpp's llama-bench")
    parser.add_argument("-t", "--threads", required=True)
    parser.add_argument("-p", "--prompt", default="512")
    parser.add_argument("-n", "--generate", default="32")
    parser.add_argument("-r", "--repetitions", default="1", help="of each test within a run")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not (args.llama_cpp or args.ik):
        parser.error("name a peer with --llama-cpp or --ik")

    engines = list(dict.fromkeys(contender.engine for contender in contenders(args)))
    print_row("Model", "Test", *engines, "Ratio")
    print_row("---", "---", *["---:"] * (len(engines) + 1))
    for model in args.models:
        speeds = time_rounds(model, args)
        for test in next(iter(speeds.values())):
            print_row(model.stem, test, *cells(speeds, test))


if __name__ == "__main__":
    main()
