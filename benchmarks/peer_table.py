#!/usr/bin/env python3
"""Time everything in plan.toml against the peers, print the tables, and draw the bar chart.

Cells are saved as they are measured, and a saved one is not measured again. So a run can be stopped and taken up again.
"""

import argparse
import json
import re
import sys
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from compare_sweeps import sweep_in_turns
from contest import Cell, Test, contenders, hold_contest
from report import bar_chart, print_table

SHORT_TEST_TOKENS = 64  # Tests below this size are over so soon that each run repeats them.
SWEEP_ROW_TOKENS = 512
SWEEP_PEER = "-rtr -thp"


@dataclass
class Group:
    title: str
    goal: float
    tests: list[str]
    models: list[str]
    tier: str = ""
    in_chart: bool = True


def parse_test(name: str) -> Test:
    kind, size = re.findall(r"[a-z]+|\d+", name)[:2]
    return Test(kind, int(size), 2 if int(size) < SHORT_TEST_TOKENS else 1)


def time_at_depth(
    quern: Path, ik: Path, model: Path, names: list[str], tier: str, threads: int, prefix: Path
) -> list[Cell]:
    """One sweep against ik_llama.cpp serves a prompt and a generation test. A cell is the median of the four rows that
    end where the prompt does."""
    sizes = {parse_test(name).kind: parse_test(name).size for name in names}
    depth = int(names[0].partition("@")[2])
    end = depth + sizes["pp"]
    flags = f"-c {end} -ub {SWEEP_ROW_TOKENS} -n {sizes['tg']} -t {threads}".split() + ["-m", str(model)]
    commands = {
        "quern": ["env", f"QUERN_ISA={tier}", str(quern), "sweep-bench", *flags],
        "ik": [str(ik.with_name("llama-sweep-bench")), *SWEEP_PEER.split(), *flags],
    }
    ours, theirs = sweep_in_turns(commands, f"{prefix}-{model.stem}-{tier}-")
    depths = range(end - 4 * SWEEP_ROW_TOKENS, end, SWEEP_ROW_TOKENS)
    cells = []
    for name in names:
        column = name.startswith("tg")
        speed, peer_speed = (median(rows[at][column] for at in depths) for rows in (ours, theirs))
        ratio = median(ours[at][column] / theirs[at][column] for at in depths)
        cells.append(Cell(model.stem, name, speed, f"ik {SWEEP_PEER}", peer_speed, ratio))
    return cells


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=Path, required=True, metavar="FOLDER", help="with NAME.gguf for each model")
    parser.add_argument("--cells", type=Path, required=True, metavar="FILE.jsonl", help="where results are saved")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    parser.add_argument("--plan", type=Path, default=Path(__file__).with_name("plan.toml"))
    parser.add_argument("--quern", type=Path, default="build/quern")
    for flag in ("--llama-cpp", "--ik", "--llama-cpp-avx2", "--ik-avx2"):
        parser.add_argument(flag, type=Path, metavar="LLAMA_BENCH")
    parser.add_argument("-t", "--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    groups = [Group(**group) for group in tomllib.loads(args.plan.read_text())["group"]]
    args.cells.touch()
    saved = [json.loads(line) for line in args.cells.read_text().splitlines()]
    cells = {(tier, cell["model"], cell["test"]): Cell(**cell) for tier, cell in saved}

    wanted: dict[tuple[bool, str, str], list[str]] = defaultdict(list)
    for group in groups:
        for model, test in ((model, test) for model in group.models for test in group.tests):
            if (group.tier, model, test) not in cells:
                wanted["@" in test, group.tier, model].append(test)
    # Sweeps take longest, so they come last.
    for (is_deep, tier, model), tests in sorted(wanted.items(), key=lambda entry: entry[0][:2]):
        llama_cpp, ik = (args.llama_cpp_avx2, args.ik_avx2) if tier else (args.llama_cpp, args.ik)
        path = args.models / f"{model}.gguf"
        if not path.exists() or not (ik or (llama_cpp and not is_deep)):
            print(f"skipping {model} {tier} {' '.join(tests)}, for want of the file or a peer", file=sys.stderr)
            continue
        if is_deep:
            found = time_at_depth(args.quern, ik, path, tests, tier, args.threads, args.cells.with_suffix(""))
        else:
            entrants = contenders(args.quern, llama_cpp, ik, args.threads, tier)
            found = hold_contest(entrants, path, [parse_test(test) for test in tests], args.rounds)
        cells |= {(tier, model, cell.test): cell for cell in found}
        with args.cells.open("a") as file:
            file.writelines(json.dumps([tier, vars(cell)]) + "\n" for cell in found)

    bars = []
    for group in groups:
        keys = [(group.tier, model, test) for model in group.models for test in group.tests]
        if own := [cells[key] for key in keys if key in cells]:
            print(f"\n### {group.title}\n")
            print_table(own, group.goal)
            bars += [(group.title, group.goal, own)] if group.in_chart else []
    if args.chart and bars:
        args.chart.write_text(bar_chart(bars))


if __name__ == "__main__":
    main()
