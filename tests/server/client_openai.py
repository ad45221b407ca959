"""The server through the official openai package."""

import json
import math

import jsonschema
import openai

from harness import HELLO, ServerTest
from models import END, QWEN, TWO_CALLS, WEATHER

TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": WEATHER}},
    {"type": "function", "function": {"name": "time"}},
]


class OpenAiTest(ServerTest):
    def serve(self, *arguments, **options):
        self.client = openai.OpenAI(
            base_url=super().serve(*arguments, **options).url + "/v1", api_key="none", max_retries=0
        )
        self.addCleanup(self.client.close)

    def chat(self, messages=HELLO, **request):
        return self.client.chat.completions.create(model="any", messages=messages, **request)

    def both_ways(self, **request):
        """The first choice, asked for whole and as the package puts it together from a stream."""
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in self.chat(stream=True, **request):
            state.handle_chunk(type(chunk).model_validate(chunk.model_dump(exclude_unset=True)))
        whole = self.chat(**request)
        return type(whole).model_validate(whole.model_dump()).choices[0], state.current_completion_snapshot.choices[0]


class Chat(OpenAiTest):
    def test_answers_and_counts_what_was_cached(self):
        self.serve(["Hi", " there"])
        self.assertEqual([model.id for model in self.client.models.list()], ["tiny.gguf"])
        first = self.chat()
        self.assertEqual((first.choices[0].message.content, first.choices[0].finish_reason), ("Hi there", "stop"))
        self.assertEqual(
            (first.usage.prompt_tokens, first.usage.completion_tokens, first.usage.total_tokens), (24, 3, 27)
        )
        later = [*HELLO, first.choices[0].message, {"role": "user", "content": [{"type": "text", "text": "More"}]}]
        *_, last = self.chat(later, stream=True, stream_options={"include_usage": True})
        self.assertEqual((last.choices, last.usage.prompt_tokens_details.cached_tokens), ([], 24))
        self.assertEqual(self.chat(max_completion_tokens=1).choices[0].finish_reason, "length")

    def test_gives_only_whole_characters_and_nothing_of_a_stop_string(self):
        self.serve([b"a\xf0\x9f", b"\x98\x80\xff", "ST", "ILL S", "T", "OP!", "more"])
        for choice in self.both_ways(stop=["never", "STOP"], logprobs=True):
            self.assertEqual((choice.message.content, choice.finish_reason), ("a😀\ufffdSTILL ", "stop"))
            self.assertEqual(
                b"".join(bytes(each.bytes) for each in choice.logprobs.content), "a😀".encode() + b"\xffST"
            )
        self.assertEqual(self.chat(stop="STOP", max_tokens=3).choices[0].message.content, "a😀\ufffdST")
        self.assertEqual(self.chat(max_tokens=1).choices[0].message.content, "a\ufffd")

    def test_gives_the_models_own_log_probabilities(self):
        self.serve(["Hi"])
        for choice in self.both_ways(logprobs=True, top_logprobs=2, temperature=0.5):
            (token,) = choice.logprobs.content
            self.assertEqual((token.token, token.top_logprobs[0].token), ("Hi", "Hi"))
            self.assertAlmostEqual(token.logprob, -math.log1p(259 * math.exp(-20)), places=4)
            self.assertAlmostEqual(token.top_logprobs[1].logprob, -20, places=2)

    def test_a_seed_repeats_and_choices_differ(self):
        self.serve()
        texts = [
            [each.message.content for each in self.chat(seed=seed, n=2, max_tokens=30).choices] for seed in (1, 1, 5)
        ]
        self.assertEqual(texts[0], texts[1])
        self.assertEqual(len({*texts[0], *texts[2]}), 4)

    def test_raises_the_packages_errors(self):
        self.serve(["Hi"], "-c", "64")
        with self.assertRaises(openai.BadRequestError) as caught:
            self.chat(HELLO * 9)
        self.assertEqual(caught.exception.code, "context_length_exceeded")

    def test_completes_plain_text(self):
        self.serve(["Hi", " there"])
        create = self.client.completions.create
        whole = create(model="any", prompt=["a", [98, 99]], echo=True)
        self.assertEqual([choice.text for choice in whole.choices], ["aHi there", "bcHi there"])
        self.assertEqual(whole.usage.prompt_tokens, 3)
        chunks = [chunk.choices[0] for chunk in create(model="any", prompt="a", stream=True, logprobs=1)]
        self.assertEqual(
            [(each.text, each.logprobs.text_offset) for each in chunks], [("Hi", [0]), (" there", [2]), ("", [])]
        )


class Tools(OpenAiTest):
    @staticmethod
    def calls(choice):
        return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []]

    def test_reasons_and_calls_in_parallel(self):
        self.serve(TWO_CALLS, template=QWEN)
        for choice in self.both_ways(tools=TOOLS):
            message = choice.message
            self.assertEqual(
                (message.reasoning_content, message.content, choice.finish_reason), ("Hmm", "Sure.", "tool_calls")
            )
            self.assertEqual(self.calls(choice), [("weather", {"city": "Oslo"}), ("time", {})])
            self.assertEqual(len({call.id for call in message.tool_calls}), 2)

    def test_keeps_to_tool_choice(self):
        self.serve(TWO_CALLS, template=QWEN)
        ends = {"logit_bias": {END: 10}, "temperature": 0, "tools": TOOLS}
        self.assertEqual(
            self.calls(self.chat(parallel_tool_calls=False, **ends).choices[0]), [("weather", {"city": "Oslo"})]
        )
        self.assertEqual(self.calls(self.chat(tool_choice="none", **ends).choices[0]), [])

    def test_makes_a_random_model_call_what_is_asked_for(self):
        self.serve(template=QWEN.replace("<think>", ""))
        for seed in range(10):
            named = self.chat(tools=TOOLS, tool_choice={"type": "function", "function": {"name": "weather"}}, seed=seed)
            ((name, arguments),) = self.calls(named.choices[0])
            self.assertEqual(name, "weather")
            jsonschema.validate(arguments, WEATHER)
            self.assertTrue(self.calls(self.chat(tools=TOOLS, tool_choice="required", seed=seed).choices[0]))


class Schemas(OpenAiTest):
    def ask(self, schema, **request):
        return self.chat(
            response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}, **request
        )

    def test_holds_a_random_model_to_a_schema(self):
        self.serve()
        node = {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#/$defs/node"}, "maxItems": 2}]}
        properties = {
            "name": {"type": "string", "minLength": 2, "maxLength": 9},
            "code": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]+(x|\\\\)$", "maxLength": 7},
            "day": {"type": "string", "format": "date"},
            "address": {"type": "string", "format": "ipv6"},
            "share": {"type": "number", "exclusiveMinimum": -0.25, "maximum": 1.5},
            "count": {"type": "integer", "multipleOf": 3, "minimum": 10},
            "kind": {"enum": ["a", 2, None, {"b": [True]}]},
            "tags": {"type": "object", "additionalProperties": {"type": "boolean"}},
            "tree": {"$ref": "#/$defs/node"},
        }
        schema = {"type": "object", "properties": properties, "required": ["tree", "share"], "$defs": {"node": node}}
        sampling = {"temperature": 2, "top_p": 1, "extra_body": {"top_k": 0, "min_p": 0}}
        for choice in self.ask(schema, n=100, seed=1, **sampling).choices:
            jsonschema.validate(json.loads(choice.message.content), schema, format_checker=jsonschema.FormatChecker())

    def test_json_mode_gives_an_object(self):
        self.serve(["No", "{", "}"])
        reply = self.chat(response_format={"type": "json_object"}, logit_bias={ord("{"): 5, ord("}"): 5})
        self.assertEqual(json.loads(reply.choices[0].message.content), {})

    def test_refuses_a_keyword_by_name(self):
        self.serve()
        with self.assertRaisesRegex(openai.BadRequestError, "uniqueItems"):
            self.ask({"type": "array", "uniqueItems": True})
