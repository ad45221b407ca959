#!/usr/bin/env python3
"""Model the inner loop of prompts on Arm cores with llvm-mca, and fail if it spills registers or has slowed.

For each tier and kind of weights, it prints the share of the cycles that the loop's 8-bit multiplications would take
on their own.

    model_arm_loops.py ARM_BUILD_FOLDER [--show]
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

CORES = {
    "neon": ["cortex-a72", "neoverse-n1"],
    "dotprod": ["neoverse-n1", "neoverse-v2"],
    "i8mm": ["neoverse-n2", "neoverse-v1", "neoverse-v2"],
}
# By InputCoding's group size, offsets and exact steps.
KINDS = {(32, False, False): "Q4_0", (32, True, False): "Q4_K", (16, False, False): "Q6_K", (32, False, True): "Q8_0"}
LEAST_PERCENT = {"neon": 80, "dotprod": 80, "i8mm": 66}  # for Q4_0
MULTIPLIES = re.compile(r"(sdot|smmla|smlal2?|smull2?)\s")
SPILL = re.compile(r"(st|ld)\w*\s+[qdv{].*\[sp")
ROUNDS = 100


def loops(code: str) -> Iterator[list[str]]:
    """Those without a branch inside, and without the branch back."""
    lines = [(int(address, 16), text) for address, text in re.findall(r"^ +([0-9a-f]+):\s+([^/\n]*)", code, re.M)]
    for end, last in lines:
        if branch := re.match(r"(?:b\.\w+|cbn?z)\s.*?0x([0-9a-f]+) <", last):
            body = [text for address, text in lines if int(branch[1], 16) <= address < end]
            if not any(" <" in text for text in body):
                yield body


def multiplications(loop: list[str]) -> list[str]:
    return [text for text in loop if MULTIPLIES.match(text)]


def prompt_loops(object_file: Path, tier: str) -> dict[str, list[str]]:
    """For each kind, the loop over a whole tile."""
    listing = subprocess.check_output(["llvm-objdump-19", "-dC", "--no-show-raw-insn", object_file], text=True)
    found: dict[str, list[list[str]]] = {}
    for name, code in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?: .*\n)*)", listing, re.M):
        if ("add_for_many_rows" if tier == "neon" else "::Tile<") in name:
            coding = re.findall(r"InputCoding\{([^}]*)\}", name)[0].split(", ") + ["false"] * 3
            kind = KINDS.get((int(coding[0]), coding[2] == "true", coding[3] == "true"))
            # Without dot products, wider codes have loops of their own.
            if kind and (tier != "neon" or f"Dot<{kind[1]}>" in name):
                found.setdefault(kind, []).extend(loops(code))
    return {kind: max(found[kind], key=lambda loop: len(multiplications(loop))) for kind in KINDS.values()}


def modelled(loop: list[str], core: str, figure: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ROUNDS}", "-all-views=false"]
    report = subprocess.check_output([*command, "-summary-view"], input="\n".join(loop), text=True)
    return float(re.findall(rf"{figure}:\s+([\d.]+)", report)[0])


def share_of_peak(loop: list[str], core: str) -> float:
    return modelled(multiplications(loop), core, "Block RThroughput") * ROUNDS / modelled(loop, core, "Total Cycles")


def main() -> None:
    faults = []
    print("| Tier | Core |", " | ".join(KINDS.values()), "|\n|---|---|" + "---:|" * len(KINDS))
    for tier, cores in CORES.items():
        by_kind = prompt_loops(next(Path(sys.argv[1], "CMakeFiles", f"quern_{tier}.dir").rglob("*.o")), tier)
        for core in cores:
            percents = [round(100 * share_of_peak(loop, core)) for loop in by_kind.values()]
            print(f"| {tier} | {core} |", *(f"{percent}% |" for percent in percents))
            if percents[0] < LEAST_PERCENT[tier]:
                faults.append(f"{tier}'s loop for Q4_0 is below {LEAST_PERCENT[tier]}% on {core}")
        for kind, loop in by_kind.items():
            if "--show" in sys.argv:
                print(tier, kind, *loop, sep="\n", file=sys.stderr)
            if count := sum(bool(SPILL.match(text)) for text in loop):
                faults.append(f"{tier}'s loop for {kind} goes to the stack {count} times")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
