"""Installs the build in BUILD_FOLDER, moves the installation, and uses it."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/server"))

from models import write_model  # noqa: E402


class InstallTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.prefix = cls.folder / "moved here"
        cls.output("cmake", "--install", os.environ["BUILD_FOLDER"], "--prefix", "prefix")
        (cls.folder / "prefix").rename(cls.prefix)
        os.environ["PATH"] = f"{cls.prefix}/bin:{os.environ['PATH']}"
        cls.model = write_model(cls.folder / "tiny.gguf", ["Hello", " there"])

    @classmethod
    def output(cls, *command, **options):
        return subprocess.check_output(command, cwd=cls.folder, text=True, **options)

    def test_the_command_finds_its_plug_in(self):
        self.assertEqual(self.output("quern", "run", "-m", self.model, "-p", "Hi", "-dev", "opencl"), "Hello there\n")

    def test_the_examples_build_with_find_package(self):
        self.output("cmake", ROOT / "examples", "-B", "examples", "-GNinja", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.output("cmake", "--build", "examples")
        self.assertEqual(self.output("examples/chat", self.model, input="Hi\nAgain\n"), "Hello there\n" * 2)
        self.assertEqual(self.output("examples/next_token", self.model, "Hi"), "Hello\n")

    def test_the_man_page_has_every_command_and_flag(self):
        page = (self.prefix / "share/man/man1/quern.1").read_text().replace("\\-", "-")
        for text in (".SH QUERN SWEEP-BENCH\n", ".TP\n.B -m, --model FILE\n\\&a GGUF file", "leave \\en, \\et"):
            self.assertIn(text, page)

    def test_bash_completes_commands_and_flags(self):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _quern; echo "${COMPREPLY[@]}"'
        source = self.prefix / "share/bash-completion/completions/quern"
        for words, choices in {"s": "serve sweep-bench", "run --top": "--top-k --top-p", "run -m x": ""}.items():
            self.assertEqual(self.output("bash", "-c", script, source, "quern", *words.split()).strip(), choices)


if __name__ == "__main__":
    unittest.main()
