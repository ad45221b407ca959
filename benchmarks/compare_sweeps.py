#!/usr/bin/env python3
"""Run `quern sweep-bench` and ik_llama.cpp's llama-sweep-bench in turns, row by row, and print their ratios.

A sweep takes minutes, in which a shared machine's speed drifts. So all programs are started at once, each writing to a
pipe that holds one write, and a program runs only while its pipe is being emptied. Each table is also saved, for
`quern sweep-bench --plot`. Linux only.
"""

import argparse
import fcntl
import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

ROW = re.compile(r"^\| *\d+ \| *\d+ \| *(\d+) \| *[\d.]+ \| *([\d.]+) \| *[\d.]+ \| *([\d.]+) \|", re.MULTILINE)
BAND = 4096  # of depths

Rows = dict[int, tuple[float, float]]  # prompt and generation speed by depth


def rows_in(output: str) -> Rows:
    return {int(depth): (float(pp), float(tg)) for depth, pp, tg in ROW.findall(output)}


def print_ratios(ours: Rows, *peers: Rows) -> None:
    """For each band of depths, the median of the rows' ratios to the fastest peer, and their range."""
    print("| Depth | Prompt | Generation |\n| ---: | ---: | ---: |")
    for first in range(0, max(ours) + 1, BAND):
        depths = [depth for depth in ours if first <= depth < first + BAND]
        columns = [[ours[depth][i] / max(peer[depth][i] for peer in peers) for depth in depths] for i in (0, 1)]
        cells = [f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})" for ratios in columns if ratios]
        print(f"| {first} | {' | '.join(cells)} |")


class Sweep:
    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self.output = ""
        self.pipe, inlet = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, select.PIPE_BUF)
        self.process = subprocess.Popen(command, stdout=inlet, stderr=inlet)
        os.close(inlet)

    def take_turn(self) -> bool:
        """Takes one row, and waits until the program is held up again. Returns whether there may be more."""
        before = len(rows_in(self.output))
        while len(rows_in(self.output)) == before:
            if not (written := os.read(self.pipe, select.PIPE_BUF)):
                return False
            self.output += written.decode(errors="replace")
        time.sleep(0.05)
        while self.process.poll() is None and "pipe_write" not in Path(f"/proc/{self.process.pid}/wchan").read_text():
            time.sleep(0.05)
        return True


def sweep_in_turns(commands: dict[str, list[str]], prefix: str) -> list[Rows]:
    """Saves each program's output under `prefix` and its name."""
    sweeps = []
    for name, command in commands.items():
        sweeps.append(Sweep(name, command))
        sweeps[-1].take_turn()
    running = sweeps
    while running := [sweep for sweep in running if sweep.take_turn()]:
        for sweep in sweeps:
            Path(f"{prefix}{sweep.name}.log").write_text(sweep.output)
    for sweep in sweeps:
        if sweep.process.wait():
            sys.exit(f"{sweep.name} failed: {sweep.output[-500:]}")
    return [rows_in(sweep.output) for sweep in sweeps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quern", default="build/quern")
    parser.add_argument("--ik", required=True, metavar="PATH", help="ik_llama.cpp's llama-sweep-bench")
    parser.add_argument("--ik-flags", action="append", metavar="FLAGS", help="one setting; may be repeated")
    parser.add_argument("--save", required=True, metavar="PREFIX", help="of the files for the tables")
    parser.add_argument("flags", nargs="+", help="for all programs, after --")
    args = parser.parse_args()

    commands = {"quern": [args.quern, "sweep-bench", "--device", "cpu"]}
    commands |= {
        f"ik{''.join(flags.split())}": [args.ik, *flags.split()] for flags in args.ik_flags or ["", "-rtr -thp"]
    }
    print_ratios(*sweep_in_turns({name: command + args.flags for name, command in commands.items()}, args.save))


if __name__ == "__main__":
    main()
