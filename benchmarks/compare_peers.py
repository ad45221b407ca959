#!/usr/bin/env python3
"""Time Quern in turns with llama.cpp and ik_llama.cpp on any files, and print a Markdown table.

Run it on an idle machine. contest.py has the method.
"""

import argparse
from pathlib import Path

from contest import Test, contenders, hold_contest
from report import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, metavar="GGUF")
    parser.add_argument("--quern", type=Path, default="build/quern")
    parser.add_argument("--llama-cpp", type=Path, metavar="PATH", help="llama.cpp's llama-bench")
    parser.add_argument("--ik", type=Path, metavar="PATH", help="ik_llama.cpp's llama-bench")
    parser.add_argument("-t", "--threads", type=int, required=True)
    parser.add_argument("-p", "--prompt", default="512")
    parser.add_argument("-n", "--generate", default="32")
    parser.add_argument("-r", "--repetitions", type=int, default=1, help="of each test within a run")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if not (args.llama_cpp or args.ik):
        parser.error("name a peer with --llama-cpp or --ik")

    tests = [
        Test(kind, int(tokens), args.repetitions)
        for kind, counts in (("pp", args.prompt), ("tg", args.generate))
        for tokens in counts.split(",")
        if int(tokens)
    ]
    entrants = contenders(args.quern, args.llama_cpp, args.ik, args.threads)
    print_table([cell for model in args.models for cell in hold_contest(entrants, model, tests, args.rounds)])


if __name__ == "__main__":
    main()
