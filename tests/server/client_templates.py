"""Tool calls with published chat templates, from TEMPLATE_FOLDER, and schemas like a coding agent's.

Jinja2 writes an assistant's calls with the template. The model says just that, and the server must give them back.
"""

import json
import os
import re
import unittest
from datetime import datetime
from pathlib import Path

import jinja2
import jsonschema

from harness import HELLO, ServerTest

MARKUP = re.compile(r'(<\|[\w"]+\|>|<\|\w+>|<\w+\|>)')
TURN_ENDS = re.compile(r"(<\|im_end\|>|<\|eot_id\|>|<\|call\|>|<\|tool_response>)\s*$")
WITH_CALLS = {  # how many the template can show in one turn
    "Qwen-Qwen2.5-7B-Instruct": 2,
    "Qwen-Qwen3-0.6B": 2,
    "Qwen3-Coder": 2,
    "Qwen3.5-4B": 2,
    "meta-llama-Llama-3.1-8B-Instruct": 1,
    "meta-llama-Llama-3.2-3B-Instruct": 1,
    "openai-gpt-oss-120b": 1,
    "google-gemma-4-31B-it": 2,
}
WITHOUT_CALLS = ["LFM2-8B-A1B", "LFM2.5-Instruct", "google-gemma-2-2b-it", "mistralai-Mistral-Nemo-Instruct-2407"]


def closed(required, **properties):
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


TEXT = {"type": "string", "description": "Some text", "maxLength": 60}
EDIT = closed(["old", "new"], old=TEXT, new=TEXT, everywhere={"type": "boolean", "default": False})
SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "definitions": {
        "step": closed(
            ["title"], title=TEXT, steps={"type": "array", "maxItems": 1, "items": {"$ref": "#/definitions/step"}}
        )
    },
    **closed(
        ["path", "edits"],
        path=TEXT,
        edits={"type": "array", "items": EDIT, "minItems": 1, "maxItems": 3},
        plan={"$ref": "#/definitions/step"},
        timeout={"anyOf": [{"type": "integer", "exclusiveMinimum": 0}, {"type": "null"}], "default": None},
        mode={"type": "string", "enum": ["check", "write"], "default": "check"},
        anything={"type": "array", "maxItems": 0},
        dry_run={"type": "boolean"},
        **{f"option_{i}": {"type": "number"} for i in range(6)},
    ),
}
TOOLS = [
    {"type": "function", "function": {"name": f"edit_{i}", "description": "Edits", "parameters": SCHEMA}}
    for i in range(12)
]
EDITS = [{"new": 'if (a < b) {\n\treturn "é\\n";\n}\n', "old": "", "everywhere": True}]
CALLS = [
    (
        "edit_11",
        {
            "edits": EDITS,
            "timeout": 30,
            "path": "12",
            "dry_run": False,
            "plan": {"title": "A", "steps": [{"title": "B"}]},
        },
    ),
    ("edit_1", {"path": " two\nlines ", "mode": "write", "option_3": -0.5, "edits": EDITS}),
]


def render(source, messages, opens_reply):
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent)
    variables = {
        "tools": TOOLS,
        "enable_thinking": False,
        "reasoning_effort": "low",
        "strftime_now": datetime.now().strftime,
    }
    return environment.from_string(source).render(messages=messages, add_generation_prompt=opens_reply, **variables)


def assistant(calls):
    described = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": given}} for name, given in calls
    ]
    return {"role": "assistant", "content": "", "tool_calls": described}


def results(calls):
    return [{"role": "tool", "tool_call_id": name, "content": f"Result of {name}."} for name, _ in calls]


def pieces_of(text):
    parts = MARKUP.split(text)
    return [each for i, part in enumerate(parts) for each in ([part] if i % 2 else re.findall("(?s).{1,7}", part))]


@unittest.skipUnless("TEMPLATE_FOLDER" in os.environ, "TEMPLATE_FOLDER is not set")
class Templates(ServerTest):
    def start(self, source, script=None):
        self.serve(script, template=source, controls=sorted({*MARKUP.findall(source), "<|return|>"} - {"<|im_end|>"}))

    def source(self, name):
        return (Path(os.environ["TEMPLATE_FOLDER"]) / f"{name}.jinja").read_text("utf-8")

    def post(self, path, messages, **request):
        status, body = self.server.call(
            path, {"messages": messages, "tools": TOOLS, "reasoning_effort": "none", **request}
        )
        self.assertEqual(status, 200, body)
        return body

    def calls(self, **request):
        calls = self.post("/v1/chat/completions", HELLO, **request)["choices"][0]["message"]["tool_calls"]
        return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]

    def test_reads_calls_as_the_template_writes_them_and_lays_them_out_again(self):
        for name, most in WITH_CALLS.items():
            with self.subTest(name):
                source, calls = self.source(name), CALLS[:most]
                turn = render(source, [*HELLO, assistant(calls)], False)
                said = turn[len(os.path.commonprefix([turn, render(source, HELLO, True)])) :]
                said = said if "gemma" not in name else turn[turn.index("<|tool_call>call") :]
                self.start(source, pieces_of(TURN_ENDS.sub("", said)))
                self.assertEqual(self.calls(), calls)
                later = [*HELLO, assistant(calls), *results(calls)]
                self.assertEqual(self.post("/apply-template", later)["prompt"], render(source, later, True))

    def test_loses_nothing_of_parallel_calls_and_makes_a_random_model_call(self):
        for name in [*WITH_CALLS, *WITHOUT_CALLS]:
            with self.subTest(name):
                self.start(self.source(name))
                rule = {"role": "system", "content": "A rule."}
                later = [rule, *HELLO, assistant(CALLS), *results(CALLS), {**rule, "content": "A late rule."}]
                prompt = self.post("/apply-template", later)["prompt"]
                for text in "A rule.", "Result of edit_11.", "Result of edit_1.", "A late rule.", "-0.5", "option_5":
                    self.assertIn(text, prompt)
                said = {**assistant(CALLS), "content": "Some words."}
                for odd in [rule], [rule, said, *results(CALLS)], results(CALLS):
                    prompt = self.post("/apply-template", odd)["prompt"]
                    for message in odd:
                        self.assertIn(message["content"], prompt)
                if "gpt-oss" in name:
                    continue  # A random model would reason for ever.
                # Without the bias, it would as soon begin <think> as <tool_call>.
                request = {
                    "tool_choice": "required",
                    "parallel_tool_calls": False,
                    "logit_bias": dict.fromkeys(b"th", -50),
                }
                for seed in range(3):
                    ((_, arguments),) = self.calls(seed=seed, max_tokens=20000, **request)
                    jsonschema.validate(arguments, SCHEMA)
