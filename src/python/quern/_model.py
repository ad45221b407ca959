"""Loading and running a model."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._conversation import Messages, Part, Piece, Reply, native_conversation, reply_from
from ._options import ChatOptions, GenerationOptions, ModelOptions, assign


def download(
    name: str,
    *,
    file: str = "",
    token: str = "",
    offline: bool = False,
    progress: Callable[[str, int, int], object] = lambda task, done, total: None,  # Python sees Ctrl-C when it runs.
) -> Path:
    """The GGUF file of USER/REPO or USER/REPO:QUANT on Hugging Face, downloaded and converted as needed."""
    path: Path = _native.fetch(name, file, token, offline, progress)
    return path


class Stream(Iterator[Piece]):
    """A reply as it is written. The model is busy from the first piece until the stream ends, is closed or is gone."""

    def __init__(self, pieces: Generator[Piece, None, Reply]) -> None:
        self._pieces = pieces
        self._reply: Reply | None = None

    def __next__(self) -> Piece:
        try:
            return next(self._pieces)
        except StopIteration as end:
            self._reply = self._reply or end.value
            raise

    def reply(self) -> Reply:
        """The whole reply, after writing whatever is left of it."""
        for _ in self:
            pass
        if self._reply is None:
            raise RuntimeError("the stream was stopped before the reply's end")
        return self._reply

    def close(self) -> None:
        self._pieces.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Model:
    """A model that is ready to run. It does one thing at a time, and reads only what is new of each prompt."""

    def __init__(
        self, source: str | os.PathLike[str], *, chat_template: str | None = None, **options: Unpack[ModelOptions]
    ) -> None:
        """`source` is a GGUF file, or else a name on Hugging Face."""
        settings = _native.SessionOptions()
        assign(options, settings)
        if isinstance(source, str) and not source.lower().endswith(".gguf") and not os.path.isfile(source):
            source = download(source)
        os.stat(source)  # raises the usual errors
        self._model = _native.Model(source)
        self._session = _native.Session(self._model, settings)
        self._process = os.getpid()
        self._chat_template = chat_template
        self._in_use = threading.Lock()
        self.info: _native.ModelInfo = self._model.info
        self.context: int = self._session.options.context
        for note in self._session.notes:
            warnings.warn(note, stacklevel=2)

    def __del__(self, getpid: Callable[[], int] = os.getpid) -> None:
        if getattr(self, "_process", getpid()) != getpid():
            self._session.keep_for_ever()  # It would wait for threads that a forked process lacks.

    def chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Reply:
        """A str is one message from the user. No message's text ever becomes a control token."""
        return self.stream(messages, **options).reply()

    def stream(self, messages: Messages, **options: Unpack[ChatOptions]) -> Stream:
        """Like chat(), piece by piece."""
        others: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        conversation = native_conversation(messages, others)
        return Stream(self._write(lambda: self._prompter.prompt(conversation, self._session), self._settings(others)))

    def complete(self, text: str, **options: Unpack[GenerationOptions]) -> Stream:
        """Continues a text with no chat template. Control tokens' text in it becomes those tokens."""
        prompt = _native.Prompt(self._model, text)
        return Stream(self._write(lambda: prompt, self._settings(options)))

    def tokenize(self, text: str, *, add_special: bool = True, parse_special: bool = False) -> list[int]:
        """`add_special` adds BOS and EOS where the file asks for them, and `parse_special` allows control tokens."""
        tokens: list[int] = self._model.tokenize(text, add_special, parse_special)
        return tokens

    def detokenize(self, tokens: Iterable[int]) -> str:
        text: str = self._model.text(list(tokens))
        return text

    def logits(self, tokens: str | Iterable[int], *, last: int | None = None) -> NDArray[np.float32]:
        """A row for the token after each of `tokens`, or after each of the `last` so many."""
        tokens = self.tokenize(tokens) if isinstance(tokens, str) else list(tokens)
        if len(tokens) > self.context:
            raise _native.PromptTooLong(f"{len(tokens)} tokens do not fit in the context of {self.context}")
        if last is not None and not 0 <= last <= len(tokens):
            raise ValueError(f"last must be 0 to {len(tokens)}, not {last}")
        skipped = 0 if last is None else len(tokens) - last
        rows = np.empty((len(tokens) - skipped, self.info.vocabulary_size), np.float32)
        with self._using_session():
            self._session.clear()
            step = self._session.options.micro_batch
            for first in range(0, len(tokens), step):
                wanted = rows[max(0, first - skipped) : max(0, first + step - skipped)]
                self._session.read_into(tokens[first : first + step], wanted)
        return rows

    @cached_property
    def _prompter(self) -> _native.Prompter:
        return _native.Prompter(self._model, self._chat_template)

    def _settings(self, options: Mapping[str, Any]) -> _native.GenerationOptions:
        settings = _native.GenerationOptions(self.info.sampling)
        assign(options, settings, settings.sampling)
        return settings

    @contextmanager
    def _using_session(self) -> Iterator[None]:
        if self._process != os.getpid():
            raise RuntimeError("a forked process must load its own model")
        if not self._in_use.acquire(blocking=False):
            raise RuntimeError("the model is busy in another thread, or with a stream that was not closed")
        try:
            yield
        finally:
            self._in_use.release()

    def _write(
        self, prompt: Callable[[], _native.Prompt], settings: _native.GenerationOptions
    ) -> Generator[Piece, None, Reply]:
        with self._using_session():
            generation = _native.Generation(self._session, prompt(), settings)
            try:
                while (reply := generation.reply()) is None:
                    for part, text in generation.step():
                        yield Piece(cast(Part, part.name), text)
            finally:
                generation.stop()
        return reply_from(reply)
