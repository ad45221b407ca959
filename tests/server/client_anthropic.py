"""The server through the official anthropic package."""

import json

import anthropic
import jsonschema

from harness import HELLO, ServerTest
from models import QWEN, TWO_CALLS, WEATHER

TOOLS = [{"name": "weather", "input_schema": WEATHER}, {"name": "time", "input_schema": {"type": "object"}}]


class Messages(ServerTest):
    def serve(self, *arguments, **options):
        client = anthropic.Anthropic(base_url=super().serve(*arguments, **options).url, api_key="key", max_retries=0)
        self.addCleanup(client.close)
        self.client = client

    def create(self, messages=HELLO, max_tokens=500, **request):
        message = self.client.messages.create(model="any", messages=messages, max_tokens=max_tokens, **request)
        return anthropic.types.Message.model_validate(message.model_dump())

    def both_ways(self, **request):
        with self.client.messages.stream(model="any", messages=HELLO, max_tokens=500, **request) as stream:
            return stream.get_final_message(), self.create(**request)

    def count(self, messages, **request):
        return self.client.messages.count_tokens(model="any", messages=messages, **request).input_tokens

    def test_answers_and_counts(self):
        self.serve(["Hi", " there", "!"])
        first, second = self.both_ways(system="Be brief", stop_sequences=["re!"])
        for message in first, second:
            self.assertEqual(
                (message.content[0].text, message.stop_reason, message.stop_sequence),
                ("Hi the", "stop_sequence", "re!"),
            )
        self.assertEqual(
            (first.usage.input_tokens, first.usage.output_tokens), (self.count(HELLO, system="Be brief"), 3)
        )
        self.assertEqual(
            (second.usage.input_tokens, second.usage.cache_read_input_tokens), (1, first.usage.input_tokens - 1)
        )
        self.assertEqual([self.create().stop_reason, self.create(max_tokens=1).stop_reason], ["end_turn", "max_tokens"])
        self.assertEqual([model.id for model in self.client.models.list()], ["tiny.gguf"])

    def test_streams_events_in_the_references_order(self):
        self.serve(["Hi"])
        events = self.client.messages.create(model="any", messages=HELLO, max_tokens=9, stream=True)
        blocks = ["content_block_start", "content_block_delta", "content_block_stop"]
        self.assertEqual([each.type for each in events], ["message_start", *blocks, "message_delta", "message_stop"])

    def test_thinks_uses_tools_and_takes_their_results(self):
        self.serve(TWO_CALLS, template=QWEN)
        for message in self.both_ways(tools=TOOLS, thinking={"type": "adaptive"}):
            thinking, text, *uses = message.content
            self.assertEqual((thinking.thinking, text.text, message.stop_reason), ("Hmm", "Sure.", "tool_use"))
            self.assertEqual([(use.name, use.input) for use in uses], [("weather", {"city": "Oslo"}), ("time", {})])
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": "Done"} for use in uses]
        later = [*HELLO, {"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
        turns = [
            "user\nHello",
            "assistant\nHmmSure.<tool_call>weather{'city': 'Oslo'}<tool_call>time{}",
            "tool\nDone",
            "tool\nDone",
        ]
        self.assertEqual(self.count(later), sum(len(turn) + 3 for turn in turns) + len("_assistant\n"))

    def test_holds_a_random_model_to_a_tool_or_a_format(self):
        self.serve(template=QWEN.replace("<think>", ""))
        choice = {"type": "tool", "name": "weather", "disable_parallel_tool_use": True}
        (use,) = self.create(tools=TOOLS, tool_choice=choice).content
        jsonschema.validate(use.input, WEATHER)
        (text,) = self.create(output_config={"format": {"type": "json_schema", "schema": WEATHER}}).content
        jsonschema.validate(json.loads(text.text), WEATHER)

    def test_continues_the_assistants_text_and_drops_a_billing_header(self):
        self.serve(["Hi"])
        self.assertEqual(self.count([*HELLO, {"role": "assistant", "content": "Well"}]), self.count(HELLO) + 4)
        header = {"type": "text", "text": "x-anthropic-billing-header: cch=12345;"}
        self.assertEqual(self.count(HELLO, system=[header]), self.count(HELLO))

    def test_raises_the_packages_errors(self):
        self.serve(["Hi"], "-c", "64", "--api-key", "key")
        with self.assertRaisesRegex(anthropic.BadRequestError, "prompt is too long") as caught:
            self.create(HELLO * 9)
        self.assertEqual(caught.exception.body["error"]["type"], "invalid_request_error")
        self.client = self.client.with_options(api_key="wrong")
        with self.assertRaises(anthropic.AuthenticationError):
            self.create()
