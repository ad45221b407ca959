#!/usr/bin/env python3
"""Check that includes point only down the table of folders in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BELOW_BACK_ENDS = ("ops", "quant", "base")
MAY_INCLUDE = {
    "cli": ("server/server.h", "quern", "base"),
    "server": ("quern", "files/json.h", "base"),
    "python": ("quern",),
    "quern": (),
    "engine": ("quern", "backend", "state", "model", "text", "ops", "files", "quant", "base"),
    "backend/reference": BELOW_BACK_ENDS,
    "backend/cpu": BELOW_BACK_ENDS,
    "backend/gpu": BELOW_BACK_ENDS,
    "backend/split": BELOW_BACK_ENDS,
    "state": ("ops", "base"),
    "model": ("ops", "files", "base"),
    "text": ("quern/conversation.h", "files", "base"),
    "ops": ("quant", "base"),
    "files": ("quant", "base"),
    "quant": ("base",),
    "base": (),
}


def violations(path: Path) -> list[str]:
    name = Path(*path.relative_to(ROOT).parts[1:])
    folder = next((folder for folder in MAY_INCLUDE if name.is_relative_to(folder)), None)
    if folder is None:
        return [f"{name} is in no known folder"]
    return [
        f"{name} may not include {header}"
        for header in re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
        if not any(Path(header).is_relative_to(allowed) for allowed in (folder, *MAY_INCLUDE[folder]))
    ]


if __name__ == "__main__":
    sources = [path for top in ("src", "include") for path in (ROOT / top).rglob("*") if path.suffix in (".h", ".cpp")]
    sys.exit("\n".join(line for path in sorted(sources) for line in violations(path)) or None)
