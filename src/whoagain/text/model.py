"""A trained text model: a folder with a network, a tokenizer, settings and a card."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from hashlib import sha256
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cachedmethod
from scipy.special import expit, log_softmax, softmax
from tokenizers import Tokenizer

from whoagain.arrays import Floats
from whoagain.errors import InputError
from whoagain.runtime.files import naming_failures, write_bytes
from whoagain.runtime.onnx import Device, open_session
from whoagain.text.language import are_unspaced, looks_foreign
from whoagain.text.tokens import RUN_ON_TOKENS, EncodedWindow, Layout, WindowEncoder

FORMAT_VERSION = 1
SHIPPED_MODEL = Path(__file__).parent / "shipped"  # for English, and twice as fast as the next
MULTILINGUAL_MODEL = Path(__file__).parent / "multilingual"
NETWORK_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
SETTINGS_FILE = "whoagain.json"

_MARGIN_TOKENS = 12  # of context on each side of a word in run-on text
_RUN_ON_STRIDE = RUN_ON_TOKENS - 2 * _MARGIN_TOKENS


_T = TypeVar("_T")
_MOST_ANSWERS = 2000  # the windows of about 24,000 utterances


@dataclass(frozen=True)
class ModelSettings:
    """What using a network takes beside its weights. The last two are fitted on validation data."""

    layout: Layout
    window_utterances: int
    english: bool  # whether it reads English alone
    eigenvalue_threshold: float = 0.0
    confidence_weights: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by decoder

    def save(self, folder: Path) -> None:
        settings = {"format_version": FORMAT_VERSION, **asdict(self)}
        write_bytes(folder / SETTINGS_FILE, f"{json.dumps(settings, indent=2)}\n".encode())

    @classmethod
    def load(cls, folder: Path) -> ModelSettings:
        path = folder / SETTINGS_FILE
        if not path.is_file():
            raise InputError(folder, f"not a model folder: it has no {SETTINGS_FILE}")
        try:
            with naming_failures(path):
                saved = json.loads(path.read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise InputError(folder, "made by a newer whoagain; upgrade to use it")
            return cls(
                Layout(**saved["layout"]),
                int(saved["window_utterances"]),
                bool(saved["english"]),
                float(saved["eigenvalue_threshold"]),
                {name: [*map(float, each)] for name, each in saved["confidence_weights"].items()},
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(path, "the settings are damaged") from error


@dataclass(frozen=True)
class WindowScores:
    """What the words of one window say. The paper's networks give only `same`.

    same: (utterances, utterances), the probability that two have one speaker
    counts: the probability of one speaker, two, and so on
    moves: (utterances, HISTORIES, MOVES), the log probability of each (see `clustering.hmm`)
    profiles: (utterances, 1 + width), a precision and a vector (see `profiles`)
    """

    same: Floats
    counts: Floats | None = None
    moves: Floats | None = None
    profiles: Floats | None = None


class TextModel:
    """Safe to share between threads. Another process that is sent one loads it once."""

    def __init__(
        self, folder: Path, settings: ModelSettings | None = None, device: Device = "cpu"
    ) -> None:
        self.folder, self.device = folder, device
        self.settings = settings or ModelSettings.load(folder)
        self._encoder = WindowEncoder(load_tokenizer(folder), self.settings.layout)
        self._session = open_session(folder / NETWORK_FILE, device)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]
        self.finds_boundaries = "boundary_logits" in self._outputs
        self.reaches_far = "move_logits" in self._outputs
        # Another machine has the package elsewhere, and a worker outlives a model's retraining.
        self._origin: tuple[Path | None, int] = (None, 0)
        self._is_shipped = folder.absolute() == SHIPPED_MODEL
        if not self._is_shipped:
            self._origin = folder.absolute(), (folder / NETWORK_FILE).stat().st_mtime_ns

    def on(self, device: Device) -> TextModel:
        return self if device == self.device else _load_once(*self._origin, device)

    def __reduce__(self) -> tuple[object, tuple[Path | None, int, Device]]:
        return _load_once, (*self._origin, self.device)

    def for_words(self, texts: Iterable[str]) -> TextModel:
        """The shipped model for their language. A model that the user chose is kept."""
        return self._multilingual() if self._is_shipped and looks_foreign(texts) else self

    def for_boundaries(self, words: Sequence[str]) -> TextModel | None:
        """The model to ask for `boundaries`, if any. None has learnt them between characters."""
        can_tell = self.finds_boundaries and self.reads(words) and not are_unspaced(words)
        return self.for_words(words) if can_tell else None

    def reads(self, texts: Iterable[str]) -> bool:
        """False where the user chose an English model for another language."""
        return self._is_shipped or not (self.settings.english and looks_foreign(texts))

    def _multilingual(self) -> TextModel:
        return _load_once(MULTILINGUAL_MODEL, 0, self.device)

    def score(self, texts: Sequence[str]) -> WindowScores:
        outputs = self._run(self._encoder.encode([self._encoder.tokenize(text) for text in texts]))
        same = expit(outputs["pair_logits"])
        np.fill_diagonal(same, 1.0)
        if not self.reaches_far:
            return WindowScores(same)
        return WindowScores(
            same,
            softmax(outputs["count_logits"]),
            log_softmax(outputs["move_logits"], axis=-1),
            np.column_stack([outputs["precisions"], outputs["profiles"]]),
        )

    def boundaries(self, words: Sequence[str]) -> Floats:
        """For each word of run-on text, the probability that an utterance starts with it."""
        by_word = self._encoder.tokenize_run_on(words)
        tokens = [token for word in by_word for token in word]
        chances = np.zeros((len(tokens) + 1, 3))
        for start in range(0, max(len(tokens) - 2 * _MARGIN_TOKENS, 1), _RUN_ON_STRIDE):
            piece = tokens[start : start + RUN_ON_TOKENS]
            logits = self._run(self._encoder.encode_run_on(piece))["boundary_logits"][1:-1]
            skipped = _MARGIN_TOKENS if start else 0
            chances[start + skipped : start + len(piece)] = softmax(logits[skipped:], axis=1)
        lengths = np.array([len(word) for word in by_word])
        firsts = chances[np.where(lengths > 0, lengths.cumsum() - lengths, len(tokens))]
        starts: Floats = firsts[:, 1:].sum(axis=1)
        return starts

    def _run(self, window: EncodedWindow) -> dict[str, Floats]:
        # One window a run: int8 scales are set per run, so a batch would let windows affect
        # one another.
        inputs = {name: getattr(window, name)[None] for name in self._inputs}
        outputs = self._session.run(None, inputs)
        return {name: batch[0] for name, batch in zip(self._outputs, outputs, strict=True)}


def load_model(folder: str | PathLike[str] | None = None, device: Device = "cpu") -> TextModel:
    """A user's folder may change between calls, so only the shipped model is kept loaded."""
    return _load_once(None, 0, device) if folder is None else TextModel(Path(folder), None, device)


@lru_cache(maxsize=4)
def _load_once(folder: Path | None, _version: int, device: Device) -> TextModel:
    return TextModel(folder or SHIPPED_MODEL, None, device)


def load_tokenizer(folder: Path) -> Tokenizer:
    try:
        tokenizer: Tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(folder / TOKENIZER_FILE, "missing or damaged") from error
    return tokenizer


class _CachedModel(TextModel):
    """Answers are kept by a hash of the words, so the words themselves are not."""

    def __init__(self, model: TextModel) -> None:
        vars(self).update(vars(model))
        self._answers = LRUCache[bytes, Any](_MOST_ANSWERS)
        self._lock = Lock()
        self._other: TextModel | None = None

    def _multilingual(self) -> TextModel:
        self._other = self._other or _CachedModel(super()._multilingual())
        return self._other

    def score(self, texts: Sequence[str]) -> WindowScores:
        return self._answer(super().score, texts)

    def boundaries(self, words: Sequence[str]) -> Floats:
        return self._answer(super().boundaries, words)

    @cachedmethod(
        lambda self: self._answers,
        key=lambda _, ask, texts: sha256(ascii([ask.__name__, *texts]).encode()).digest(),
        lock=lambda self: self._lock,
    )
    def _answer(self, ask: Callable[[Sequence[str]], _T], texts: Sequence[str]) -> _T:
        return ask(texts)


def cached(model: TextModel) -> TextModel:
    return model if isinstance(model, _CachedModel) else _CachedModel(model)
