"""Timing Quern and its peers in turns.

A short first run of every peer setting picks, for each test, those that might be the fastest. Each round then runs
Quern and those once. The setting with the highest mean counts, and the ratio is the median of the rounds' ratios.
Where those disagree, Quern and that setting play some more rounds.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

SEQUENCE_PROMPT = 8  # tokens, before sequences generate together
SEQUENCE_STEPS = 8
# How far below the best a setting may be in the first run. Generation follows the memory's speed, which is noisy.
SHORTLIST_SHARE = {"pp": 0.9, "tg": 0.75, "seq": 0.85}
STEADY_SPREAD = 1.2
EXTRA_ROUNDS = 4
BATCHED_ROW = re.compile(r"^\|(?: *[\d.]+ *\|){7} *([\d.]+) *\|", re.MULTILINE)  # ends with S_TG


@dataclass(frozen=True)
class Test:
    kind: str  # "pp" reads a prompt of `size` tokens, "tg" generates as many, and in "seq" as many sequences generate
    size: int
    repetitions: int = 1

    def __str__(self) -> str:
        return f"{self.kind}{self.size}"

    def shortened(self) -> "Test":
        return Test(self.kind, min(self.size, max(64, self.size // 4)))


@dataclass
class Reading:
    speed: float  # in tokens per second
    bandwidth_share: float = 0  # of the machine's limits, which only Quern measures
    multiply_share: float = 0


@dataclass
class Cell:
    model: str
    test: str
    speed: float
    peer: str
    peer_speed: float
    ratio: float
    bandwidth_share: float = 0
    multiply_share: float = 0


@dataclass(frozen=True)
class Contender:
    name: str
    bench: tuple[str, ...]
    batched_bench: tuple[str, ...]
    environment: dict[str, str] = field(default_factory=dict, compare=False)

    def output(self, *command: str) -> str:
        """Empty if the program fails, as a peer does on a file that it cannot load."""
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=os.environ | self.environment
        )
        if done.returncode:
            print(f"{' '.join(command)} failed: {done.stderr.strip()[-200:]}", file=sys.stderr)
        return "" if done.returncode else done.stdout + (done.stderr if "-npl" in command else "")

    def run(self, model: Path, tests: list[Test]) -> dict[Test, Reading]:
        def sizes(kind: str) -> str:
            return ",".join(str(t.size) for t in tests if t.kind == kind for _ in range(t.repetitions)) or "0"

        readings: dict[str, list[Reading]] = defaultdict(list)
        if any(test.kind != "seq" for test in tests):
            text = self.output(
                *self.bench, "-m", str(model), "-p", sizes("pp"), "-n", sizes("tg"), "-r", "1", "-o", "json"
            )
            # ik_llama.cpp writes log lines in among the results.
            lines = [line for line in text.splitlines() if line.startswith(("[", "]", "  "))]
            for result in json.loads("\n".join(lines) or "[]"):
                name = f"tg{result['n_gen']}" if result["n_gen"] else f"pp{result['n_prompt']}"
                readings[name].append(Reading(result["avg_ts"], *limit_shares(result.get("profile"))))
        for test in (test for test in tests if test.kind == "seq"):
            flags = ["-npp", str(SEQUENCE_PROMPT), "-ntg", str(SEQUENCE_STEPS), "-c", str(256 * test.size)]
            text = self.output(
                *self.batched_bench, "-m", str(model), *flags, "-npl", ",".join([str(test.size)] * test.repetitions)
            )
            readings[str(test)] = batched_readings(text)
        found = {test: median_reading(readings[str(test)]) for test in tests if readings[str(test)]}
        print(model.stem, self.name, *(f"{t}={r.speed:.1f}" for t, r in found.items()), file=sys.stderr)
        return found


def limit_shares(profile: dict[str, Any] | None) -> list[float]:
    if profile is None:
        return []
    total = profile["total"]
    return [total[key] / total["seconds"] / profile[f"limit_{key}_per_second"] for key in ("bytes", "operations")]


def batched_readings(text: str) -> list[Reading]:
    """From a peer's table, or from Quern's JSON lines."""
    if speeds := BATCHED_ROW.findall(text):
        return [Reading(float(speed)) for speed in speeds]
    results = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    return [Reading(result["speed_tg"], *limit_shares(result["profile"])) for result in results]


def median_reading(readings: list[Reading]) -> Reading:
    return Reading(*(median(values) for values in zip(*(vars(each).values() for each in readings), strict=True)))


def contenders(quern: Path, llama_cpp: Path | None, ik: Path | None, threads: int, tier: str = "") -> list[Contender]:
    """Quern comes first. A peer is named by its llama-bench, beside which its other programs lie."""
    common = ("-t", str(threads))

    def peer(name: str, bench: Path, flags: str, batched_flags: str) -> Contender:
        batched = str(bench.with_name("llama-batched-bench"))
        return Contender(name, (str(bench), *common, *flags.split()), (batched, *common, *batched_flags.split()))

    ours = (
        (str(quern), "bench", "--device", "cpu", "--profile", *common),
        (str(quern), "batched-bench", "--device", "cpu", "--profile", "--output-format", "jsonl", *common),
    )
    found = [Contender("Quern", *ours, {"QUERN_ISA": tier} if tier else {})]
    if llama_cpp:
        found += [
            peer(f"llama.cpp -fa {n}", llama_cpp, f"-fa {n}", f"-fa {word}") for n, word in enumerate(("off", "on"))
        ]
    if ik:
        found += [peer("ik", ik, "", ""), peer("ik -rtr -thp", ik, "-rtr 1 -thp 1", "-rtr -thp")]
    return found


def shortlist(peers: list[Contender], model: Path, tests: list[Test]) -> dict[Contender, list[Test]]:
    trials = {peer: peer.run(model, list(dict.fromkeys(test.shortened() for test in tests))) for peer in peers}
    entries: dict[Contender, list[Test]] = defaultdict(list)
    for test in tests:
        speeds = {peer: trial[test.shortened()].speed for peer, trial in trials.items() if test.shortened() in trial}
        if not speeds:
            sys.exit(f"no peer ran {test} on {model}")
        for peer, speed in speeds.items():
            if speed >= SHORTLIST_SHARE[test.kind] * max(speeds.values()):
                entries[peer].append(test)
    return entries


class Scores:
    """One test's readings, round by round."""

    def __init__(self, quern: Contender) -> None:
        self.quern = quern
        self.readings: dict[Contender, list[Reading]] = defaultdict(list)

    def leader(self) -> Contender:
        """The fastest of the peers that have run in every round."""
        rounds = len(self.readings[self.quern])
        peers = [peer for peer, own in self.readings.items() if peer != self.quern and len(own) == rounds]
        return max(peers, key=lambda peer: sum(reading.speed for reading in self.readings[peer]))

    def ratios(self) -> list[float]:
        return [a.speed / b.speed for a, b in zip(self.readings[self.quern], self.readings[self.leader()], strict=True)]

    def is_steady(self) -> bool:
        return max(self.ratios()) <= STEADY_SPREAD * min(self.ratios())

    def cell(self, model: Path, test: Test) -> Cell:
        speed, *shares = vars(median_reading(self.readings[self.quern])).values()
        peer_speed = median_reading(self.readings[self.leader()]).speed
        return Cell(model.stem, str(test), speed, self.leader().name, peer_speed, median(self.ratios()), *shares)


def hold_contest(entrants: list[Contender], model: Path, tests: list[Test], rounds: int) -> list[Cell]:
    quern, *peers = entrants
    scores = {test: Scores(quern) for test in tests}

    def play(entries: dict[Contender, list[Test]], count: int) -> None:
        for contender, own_tests in list(entries.items()) * count:
            found = contender.run(model, own_tests)
            if len(found) < len(own_tests):
                sys.exit(f"{contender.name} failed on {model}")
            for test, reading in found.items():
                scores[test].readings[contender].append(reading)

    play({quern: tests} | shortlist(peers, model, tests), rounds)
    unsteady: dict[Contender, list[Test]] = defaultdict(list)
    for test in (test for test in tests if not scores[test].is_steady()):
        unsteady[quern].append(test)
        unsteady[scores[test].leader()].append(test)
    play(unsteady, EXTRA_ROUNDS)
    return [scores[test].cell(model, test) for test in tests]
