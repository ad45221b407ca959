"""Quern runs quantized language models from GGUF files. `Model` is the place to start."""

from ._conversation import Message, Piece, Reply, Tool, ToolCall
from ._model import Model, Stream, download
from ._native import PromptTooLong
from ._options import ChatOptions, GenerationOptions, ModelOptions

__all__ = [
    "ChatOptions",
    "GenerationOptions",
    "Message",
    "Model",
    "ModelOptions",
    "Piece",
    "PromptTooLong",
    "Reply",
    "Stream",
    "Tool",
    "ToolCall",
    "download",
]
