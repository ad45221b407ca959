#!/usr/bin/env python3
"""Check that a tier's object file defines no function that the linker could hand to code outside the tier.

Such a function may use instructions that the CPU lacks.

    check_tier_symbols.py TIER OBJECT
"""

import subprocess
import sys

if __name__ == "__main__":
    tier, path = sys.argv[1:]
    listing = subprocess.check_output(["nm", "--defined-only", "--extern-only", "--demangle", path], text=True)
    symbols = [line.split(maxsplit=2)[1:] for line in listing.splitlines()]
    strays = [name for kind, name in symbols if kind in "TW" and f"quern::cpu::{tier}::" not in name]
    sys.exit("\n".join(f"{name} is compiled for {tier}, but shared" for name in strays) or None)
