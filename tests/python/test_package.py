"""Tests whichever package `quern` is importable, on models whose answers are written into their weights."""

import ast
import dataclasses
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/server"))

import numpy as np  # noqa: E402

import quern  # noqa: E402
from models import END, QWEN, TWO_CALLS, WEATHER, write_model  # noqa: E402

TOOLS = [quern.Tool("weather", "In a city", WEATHER), quern.Tool("time")]


class PackageTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def load(self, script=None, context=0, **model):
        self.path = write_model(self.folder / "a model.gguf", script, **model)
        return quern.Model(self.path, device="cpu", threads=1, context=context)

    def test_streams_whole_characters_and_gives_the_same_reply_at_once(self):
        model = self.load(["Gr", b"\xc3", b"\xbc\xc3\x9f", " dich"])
        stream = model.stream("Hello")
        self.assertEqual(list(stream), [("text", "Gr"), ("text", "üß"), ("text", " dich")])
        for reply in stream.reply(), model.chat([{"role": "user", "content": "Hello"}]):
            self.assertEqual((reply.role, reply.content, reply.ending), ("assistant", "Grüß dich", "end_of_text"))

    def test_applies_options(self):
        model = self.load(["one", " two", " three"])
        self.assertEqual(model.chat("Hi", max_tokens=2).content, "one two")
        self.assertEqual(model.chat("Hi", stop="wo", seed=None).content, "one t")
        self.assertEqual(model.complete("Hi", logit_bias={65: 100}, max_tokens=3).reply().content, "AAA")
        model = self.load()
        hot = [model.chat("Hi", temperature=5, seed=seed, max_tokens=20).content for seed in (1, 2, 1)]
        self.assertEqual(hot[0], hot[2])
        self.assertNotEqual(hot[0], hot[1])
        model.chat("Hi", temperature=0)  # An option lasts for one call.
        self.assertAlmostEqual(model.info.sampling.temperature, 0.8)

    def test_calls_tools_and_reads_only_what_is_new(self):
        model = self.load(TWO_CALLS, template=QWEN)
        messages = [quern.Message("user", "Hello " * 40)]
        stream = model.stream(messages, tools=TOOLS)
        self.assertEqual([text for part, text in stream if part == "call"], ["weather", "time"])
        reply = stream.reply()
        self.assertEqual((reply.reasoning, reply.content), ("Hmm", "Sure."))
        self.assertEqual([(c.name, c.arguments) for c in reply.calls], [("weather", {"city": "Oslo"}), ("time", {})])
        messages += [reply, *(quern.Message("tool", "4", call_id=call.id) for call in reply.calls)]
        second = model.chat(messages, tools=TOOLS)
        self.assertGreaterEqual(second.cached_tokens, reply.prompt_tokens)
        saved = model.chat(list(map(dataclasses.asdict, messages)), tools=list(map(dataclasses.asdict, TOOLS)))
        self.assertEqual(saved.cached_tokens + 1, second.cached_tokens + second.prompt_tokens)
        self.assertEqual(model.chat("Hi", tools=TOOLS, max_tokens=11).calls, [])

    def test_keeps_to_a_schema(self):
        self.assertIn(self.load().chat("Hi", schema={"enum": ["é", 7]}).content.strip(), ('"é"', "7"))

    def test_tokenizes(self):
        model = self.load()
        self.assertEqual(model.tokenize("é<|im_end|>"), list("é<|im_end|>".encode()))
        self.assertEqual(model.tokenize("a<|im_end|>", parse_special=True), [97, END])
        self.assertEqual(model.detokenize(np.array([195, 169, 255])), "é\ufffd")

    def test_gives_logits(self):
        model = self.load(["one", "two"])
        tokens = [65] * 600 + [END + 1, END + 2]
        logits = model.logits(tokens)
        self.assertEqual((logits.shape, logits.dtype), ((602, model.info.vocabulary_size), np.float32))
        self.assertEqual(logits.argmax(1).tolist(), [END + 1] * 600 + [END + 2, END])
        self.assertTrue(math.isclose(logits[-1, END], 20, rel_tol=1e-4))
        for last in (0, 1, 100):
            np.testing.assert_array_equal(model.logits(tokens, last=last), logits[602 - last :])
        self.assertEqual(model.logits("").shape[0], 0)
        self.assertEqual(model.chat("Hi").content, "onetwo")

    def test_raises_ordinary_exceptions_and_goes_on(self):
        model = self.load(["fine"], context=256)
        (self.folder / "text.gguf").write_text("not a model at all, only some text")
        for kind, message, action in [
            (FileNotFoundError, "absent.gguf", lambda: quern.Model("absent.gguf")),
            (RuntimeError, "GGUF", lambda: quern.Model(self.folder / "text.gguf")),
            (RuntimeError, "USER/REPO", lambda: quern.Model("no name")),
            (TypeError, "no option 'n_ctx'", lambda: quern.Model(self.path, n_ctx=1)),
            (TypeError, "top_k cannot be 'x'", lambda: model.chat("Hi", top_k="x")),
            (RuntimeError, "top", lambda: model.chat("Hi", top_p=-1)),
            (ValueError, "'robot'", lambda: model.chat([{"role": "robot"}])),
            (TypeError, "must be a str", lambda: model.chat([{"role": "user", "content": [1]}])),
            (quern.PromptTooLong, "256", lambda: model.chat("x" * 300)),
            (ValueError, "256", lambda: model.logits([1] * 300)),
            (RuntimeError, "99999", lambda: model.logits([99999])),
            (RuntimeError, "-1", lambda: model.detokenize([-1])),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                action()
        self.assertEqual(model.chat("Hi").content, "fine")

    def test_is_busy_only_while_a_stream_is_open(self):
        model = self.load(["a", "b"])
        with model.stream("Hi") as stream:
            next(stream)
            self.assertRaisesRegex(RuntimeError, "busy", model.chat, "Hi")
        self.assertRaisesRegex(RuntimeError, "stopped", stream.reply)
        for _ in model.stream("Hi"):
            break
        self.assertEqual(model.chat("Hi").content, "ab")

    def test_lets_other_threads_run_and_stops_on_ctrl_c(self):
        model = self.load(["a", "b"], loops=True)
        # With no switching by time, the other thread runs only if the engine lets go of the GIL.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        begun = threading.Event()
        interrupter = threading.Thread(target=lambda: begun.wait() and os.kill(os.getpid(), signal.SIGINT))
        interrupter.start()
        stream = model.stream("Hi")
        with self.assertRaises(KeyboardInterrupt):
            begun.set()
            stream.reply()
        interrupter.join()
        self.assertEqual(model.chat("Hi", max_tokens=2).content, "ab")

    def test_lets_python_exit_beside_a_daemon_thread_and_after_a_fork(self):
        self.load(["a", "b"], loops=True)
        program = """if True:
            import os, quern, sys, threading, time
            model = quern.Model(sys.argv[1], device="cpu", threads=2)
            time.sleep(0.1)
            if os.fork() == 0:
                try:
                    model.chat("Hi")
                except RuntimeError as error:
                    sys.exit(print(error))
            assert os.wait()[1] == 0
            threading.Thread(target=model.chat, args=["Hi"], daemon=True).start()
            time.sleep(0.01)
        """
        output = subprocess.check_output([sys.executable, "-c", program, self.path], text=True, timeout=60)
        self.assertEqual(output, "a forked process must load its own model\n")

    def test_loads_a_hub_name_from_the_cache(self):
        repository = self.folder / "models--someone--tiny"
        for folder in "refs", f"snapshots/{'a' * 40}":
            (repository / folder).mkdir(parents=True)
        (repository / "refs/main").write_text("a" * 40)
        write_model(repository / f"snapshots/{'a' * 40}/tiny-Q8_0.gguf", ["cached"])
        with mock.patch.dict(os.environ, HF_HUB_CACHE=str(self.folder), HF_HUB_OFFLINE="1"):
            self.assertEqual(quern.Model("someone/tiny:Q8_0", device="cpu").chat("Hi").content, "cached")

    def test_has_stubs_and_plug_ins(self):
        package = Path(quern.__file__).parent
        self.assertTrue((package / "py.typed").exists())
        classes = {node.name for node in ast.parse((package / "_native.pyi").read_text()).body if hasattr(node, "name")}
        self.assertLessEqual({"Model", "ModelInfo", "Session"}, classes)
        self.load()
        with self.assertRaises(RuntimeError) as refusal:
            quern.Model(self.path, device="opencl:99")
        self.assertNotIn("libquern", str(refusal.exception))

    def test_runs_the_example(self):
        call = ["<tool_call>", '\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n', "</tool_call>"]
        self.load(["Sure.\n", *call], template=QWEN)
        output = subprocess.check_output([sys.executable, ROOT / "examples/tools.py", self.path], text=True)
        self.assertEqual(output, "get_weather({'city': 'Oslo'})\nSure.\n")


if __name__ == "__main__":
    unittest.main()
