"""A chat in which the model may call a function: tools.py MODEL"""

import sys

import quern

WEATHER = quern.Tool(
    "get_weather",
    "The weather in a city",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)

model = quern.Model(sys.argv[1])
messages = [quern.Message("user", "What is the weather in Oslo?")]
reply = model.chat(messages, tools=[WEATHER], max_tokens=200)
messages.append(reply)
for call in reply.calls:
    print(f"{call.name}({call.arguments})")
    messages.append(quern.Message("tool", "4 degrees, with rain", call_id=call.id))
if reply.calls:
    reply = model.chat(messages, tools=[WEATHER], max_tokens=200)
print(reply.content)
