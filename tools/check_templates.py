#!/usr/bin/env python3
"""Renders chat templates with Quern and with Jinja2, set up as transformers does, and compares the results.

A case passes if both give the same text or both refuse it. A template fails if Jinja2 refuses every conversation.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

Json = dict[str, Any]

FORECAST: Json = {
    "name": "get_forecast",
    "description": 'Gives a city\'s weather, such as "<5 °C & dry".\nDays count from today.',
    "parameters": {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "The city's name"},
            "unit": {"type": "string", "description": "Degrees", "enum": ["C", "F"], "default": "C"},
            "days": {"type": "array", "description": "Which days", "items": {"type": "integer"}},
            "area": {
                "type": "object",
                "description": "Around the city",
                "properties": {"radius": {"type": "number", "description": "In km", "minimum": 0.5}},
                "required": ["radius"],
            },
            "hourly": {"type": "boolean", "description": "By the hour", "nullable": True},
        },
        "required": ["city"],
    },
}
CLOCK: Json = {"name": "get_time", "description": "Gives the time.", "parameters": {"type": "object", "properties": {}}}
TOOLS = [{"type": "function", "function": function} for function in (FORECAST, CLOCK)]
ARGUMENTS: Json = {"city": "Zürich", "days": [0, 1], "area": {"radius": 2.5}, "hourly": False, "unit": None}
COMMON = {"bos_token": "<s>", "eos_token": "</s>", "functions": json.dumps([FORECAST]), "datetime": "1 May 2025"}
SETTINGS: dict[str, Json] = {
    "prompt": {"add_generation_prompt": True},
    "no prompt": {"add_generation_prompt": False},
    "thinking on": {"add_generation_prompt": True, "enable_thinking": True, "thinking": True},
    "thinking off": {"add_generation_prompt": True, "enable_thinking": False, "thinking": False},
}


def message(role: str, content: Any, **fields: Any) -> Json:
    return {"role": role, "content": content, **fields}


def tool_round(content: str | None, *arguments: Json | str) -> list[Json]:
    """An assistant's turn with one call for each of `arguments`, and the results."""
    name = FORECAST["name"]
    calls = [
        {"id": f"call{index:05}", "type": "function", "function": {"name": name, "arguments": given}}
        for index, given in enumerate(arguments)
    ]
    results = [message("tool", '{"celsius": 21}', name=name, tool_call_id=call["id"]) for call in calls]
    return [message("assistant", content, tool_calls=calls), *results]


def conversations() -> dict[str, Json]:
    system = message("system", "Answer briefly.")
    question = message("user", "Will it rain?")
    answer = message("assistant", " No.\n")
    reasoned = message("assistant", "No.", reasoning_content="The sky is clear.", thinking="The sky is clear.")
    tagged = message("assistant", "<think>\nThe sky is clear.\n</think>\n\nNo.")
    unusual = "\u3000Grüße, 世界 🌦 İΣ \ufdd0<|x|> 'a' \"b\" \\ {{ c }}\t\r\n\u00a0"
    parts = [{"type": "text", "text": "What is this?"}, {"type": "text", "text": " And this?"}]
    plain = {
        "empty": [],
        "one turn": [question],
        "system": [system, question],
        "several turns": [system, question, answer, question, answer, question],
        "ends with an answer": [question, answer],
        "repeated role": [question, question],
        "empty content": [message(role, "") for role in ("system", "user", "assistant", "user")],
        "reasoning field": [question, reasoned, question, reasoned],
        "reasoning tags": [question, tagged, question, tagged],
        "Unicode": [message(role, unusual) for role in ("system", "user", "assistant", "user")],
        "list content": [message(role, parts) for role in ("system", "user", "assistant", "user")],
        "image": [message("user", [{"type": "image"}, *parts])],
    }
    with_tools = {
        "tools": [question],
        "tools and system": [system, question, answer, question],
        "tool call": [question, tool_round("", ARGUMENTS)[0]],
        "tool result": [system, question, *tool_round("", ARGUMENTS)],
        "tool call without content": [question, *tool_round(None, ARGUMENTS), answer, question],
        "two tool calls": [question, *tool_round("Looking.", ARGUMENTS, {}), reasoned, question],
        "arguments as text": [question, *tool_round("", json.dumps(ARGUMENTS))],
    }
    return {
        **{name: {"messages": messages, "tools": None} for name, messages in plain.items()},
        **{name: {"messages": messages, "tools": TOOLS} for name, messages in with_tools.items()},
        "tools undefined": {"messages": [system, question]},
        "bare tools": {"messages": [question], "tools": [FORECAST]},
        "documents": {"messages": [question], "documents": [{"title": "Rain", "text": "It is wet.", "doc_id": 1}]},
    }


def cases() -> dict[str, Json]:
    return {
        f"{name}, {setting}": {**COMMON, **conversation, **options}
        for name, conversation in conversations().items()
        for setting, options in SETTINGS.items()
    }


class GenerationTag(Extension):
    """Marks the assistant's text for training, and renders as its body."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def reference_environment() -> jinja2.Environment:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    return environment


def render_with_jinja(source: str, variables: list[Json]) -> list[Json]:
    compiled = cache(lambda: reference_environment().from_string(source))

    def render(given: Json) -> Json:
        try:
            return {"text": compiled().render(given)}
        except Exception as error:  # A template can provoke any of Python's errors.
            return {"error": str(error)}

    return [render(given) for given in variables]


def render_with_quern(program: Path, source: str, variables: list[Json]) -> list[Json]:
    request = json.dumps({"template": source, "cases": variables}).encode()
    reply = subprocess.run([program.resolve()], input=request, stdout=subprocess.PIPE, check=True)
    results: list[Json] = json.loads(reply.stdout)
    return results


def describe(expected: Json, actual: Json) -> str:
    start = max(0, len(os.path.commonprefix([expected.get("text", ""), actual.get("text", "")])) - 30)
    excerpts = [
        result.get("error") or repr(result.get("text", "")[start : start + 90]) for result in (expected, actual)
    ]
    return f"Jinja2 gives {excerpts[0]}, Quern gives {excerpts[1]}"


def check(program: Path, template: Path) -> Iterator[str | None]:
    """Gives None for each case that passes, and a description of each that fails."""
    source = template.read_bytes().decode()
    named = cases()
    variables = list(named.values())
    # A template may print the time, so Quern's result may match either the one before or the one after.
    before = render_with_jinja(source, variables)
    actual = render_with_quern(program, source, variables)
    after = render_with_jinja(source, variables)
    if all("error" in result for result in before):
        yield f"Jinja2 refuses every conversation: {before[-1]['error']}"
        return
    for name, early, ours, late in zip(named, before, actual, after, strict=True):
        agrees = ours.get("text") in (early.get("text"), late.get("text"))
        yield None if agrees else f"{name}: {describe(early, ours)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the render_template program from the tests' build")
    parser.add_argument("folder", type=Path, help="a folder of .jinja files")
    options = parser.parse_args()
    templates = sorted(options.folder.glob("*.jinja"))
    if not templates:
        parser.error(f"{options.folder} has no .jinja files")

    outcomes = [(template, failure) for template in templates for failure in check(options.program, template)]
    failures = [f"{template.name}: {failure}" for template, failure in outcomes if failure]
    print(*failures, f"{len(outcomes) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
