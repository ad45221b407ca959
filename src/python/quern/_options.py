"""The keyword arguments of Model and its methods."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._conversation import Tool

CacheType = Literal["f16", "bf16", "q8_0"]


class ModelOptions(TypedDict, total=False):
    context: int
    threads: int
    micro_batch: int
    key_type: CacheType
    value_type: CacheType
    device: str
    gpu_layers: int
    cpu_expert_layers: int
    draft_tokens: int


class GenerationOptions(TypedDict, total=False):
    max_tokens: int
    stop: str | Sequence[str]
    ignore_eos: bool
    logit_bias: dict[int, float]
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repeat_last_n: int
    repeat_penalty: float
    presence_penalty: float
    frequency_penalty: float
    seed: int


class ChatOptions(GenerationOptions, total=False):
    tools: Sequence[Tool | Mapping[str, Any]]
    must_call: bool
    schema: Mapping[str, Any]
    reasoning: bool


def assign(options: Mapping[str, Any], *targets: object) -> None:
    """Sets each option on the first target that has it. None leaves the default."""
    for name, value in options.items():
        target = next((target for target in targets if hasattr(target, name)), None)
        if target is None:
            raise TypeError(f"there is no option {name!r}")
        try:
            if value is not None:
                setattr(target, name, [value] if name == "stop" and isinstance(value, str) else value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None
