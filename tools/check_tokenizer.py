#!/usr/bin/env python3
"""Holds `quern tokenize` against llama.cpp's vocabulary test files and against Hugging Face tokenizers."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CASE_SEPARATOR = "\n__ggml_vocab_test__\n"

SAMPLES = [
    "",
    " ",
    "The mill's wheel turned; they'd ground 1,234.50 kg by 06:30, and WE'LL grind more.",
    "def area(r):\r\n\treturn 3.14159 * r ** 2  # m²\n\n\n    \n",
    "Übermäßig naïve façade, ne\u0301e Ærø. Жернова мелют. Ο μύλος γυρίζει.",
    "石臼で粉を挽く。磨坊在河边，맷돌을 돌리다. चक्की चलती है। الرحى تدور ١٢٣ โม่หิน",
    "👩\u200d🌾 🇳🇴 ❤\ufe0f ½ Ⅷ ∑ “quoted” — \\n \\x41 \x00 \x1b[0m \x7f",
    "a\u00a0b\u3000c\u2028d\u0085e\u180ef\u200bg\ufeffh\ufdd0i\vj\fk",
    "a" * 5000 + " " * 5000 + "7" * 5000 + "\n" * 500,
]


@dataclass
class Case:
    name: str
    model: Path
    text: str
    expected: list[int]
    parse_special: bool = False


def vocabulary_cases(folder: Path) -> Iterator[Case]:
    """Each NAME.gguf has its texts in NAME.gguf.inp, and a line of ids for each in NAME.gguf.out."""
    models = sorted(folder.glob("*.gguf"))
    if not models:
        sys.exit(f"{folder} holds no GGUF files")
    for model in models:
        texts = Path(f"{model}.inp").read_bytes().decode().removesuffix(CASE_SEPARATOR).split(CASE_SEPARATOR)
        lines = Path(f"{model}.out").read_text().splitlines()
        for number, (text, line) in enumerate(zip(texts, lines, strict=True)):
            yield Case(f"{model.name} case {number}", model, text, [int(word) for word in line.split()])


def random_texts(special_texts: list[str], count: int) -> Iterator[str]:
    """Jumbles short cuts of the samples with white space and with special tokens, whole and broken."""
    generator = random.Random(0)
    source = "".join(SAMPLES[:-1])

    def part() -> str:
        start = generator.randrange(len(source))
        special = generator.choice(special_texts or [""])
        space = "".join(generator.choices(" \n\t\r", weights=[6, 3, 1, 1], k=generator.randint(1, 4)))
        parts = [source[start : start + generator.randint(1, 8)], space, special, special[:-1]]
        return generator.choices(parts, weights=[20, 6, 1, 1])[0]

    for _ in range(count):
        yield "".join(part() for _ in range(300))


def hugging_face_cases(model: Path, name: str) -> Iterator[Case]:
    from tokenizers import Tokenizer, normalizers

    file = Path(name) / "tokenizer.json"
    tokenizer = Tokenizer.from_file(str(file)) if file.exists() else Tokenizer.from_pretrained(name)
    special_texts = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    for number, text in enumerate([*SAMPLES, *random_texts(special_texts, 30)]):
        # GGUF does not record a normalizer, so Quern runs none.
        if isinstance(tokenizer.normalizer, normalizers.NFC):
            text = tokenizer.normalizer.normalize_str(text)
        for parse_special in (True, False):
            tokenizer.encode_special_tokens = not parse_special
            expected = tokenizer.encode(text, add_special_tokens=False).ids
            yield Case(f"{name} text {number}, {parse_special=}", model, text, expected, parse_special)


def problem(quern: str, case: Case, text_file: Path) -> str | None:
    text_file.write_bytes(case.text.encode())
    command = [quern, "tokenize", "-m", str(case.model), "-f", str(text_file), "--ids", "--no-bos", "--no-escape"]
    if not case.parse_special:
        command.append("--no-parse-special")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return f"exit status {result.returncode}: {result.stderr.strip()}"
    ids = json.loads(result.stdout)
    if ids == case.expected:
        return None
    at = next(index for index in range(len(ids) + 1) if ids[index : index + 1] != case.expected[index : index + 1])
    return f"from token {at}, expected {case.expected[at : at + 8]} but got {ids[at : at + 8]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quern", help="the program to check")
    parser.add_argument("--vocab-folder", type=Path, help="holds NAME.gguf, NAME.gguf.inp and NAME.gguf.out")
    parser.add_argument("--model", type=Path, help="a GGUF file made from the model that --hf names")
    parser.add_argument("--hf", help="a Hugging Face repository, or a folder with a tokenizer.json")
    args = parser.parse_args()
    if bool(args.model) != bool(args.hf) or not (args.vocab_folder or args.model):
        parser.error("give --vocab-folder, or --model with --hf, or all three")

    cases: list[Case] = []
    if args.vocab_folder:
        cases += vocabulary_cases(args.vocab_folder)
    if args.model:
        cases += hugging_face_cases(args.model, args.hf)

    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            if found := problem(args.quern, case, Path(scratch) / "text"):
                print(f"FAIL {case.name}: {found}")
                failed += 1
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
