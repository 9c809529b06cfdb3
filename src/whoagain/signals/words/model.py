"""A trained text model: a folder with a network, a tokenizer, settings and a card."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from whoagain.errors import InputError
from whoagain.formats.files import naming_failures, write_bytes
from whoagain.signals.runtime import open_session
from whoagain.signals.words.tokens import Layout, WindowEncoder

if TYPE_CHECKING:
    from whoagain.records import Floats

FORMAT_VERSION = 1
SHIPPED_MODEL = Path(__file__).parent / "shipped"
NETWORK_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
SETTINGS_FILE = "whoagain.json"


@dataclass(frozen=True)
class ModelSettings:
    """What using a network takes beside its weights. The last two are fitted on validation data."""

    layout: Layout
    window_utterances: int
    eigenvalue_threshold: float
    confidence_weights: tuple[float, ...]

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
                float(saved["eigenvalue_threshold"]),
                tuple(map(float, saved["confidence_weights"])),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(path, "the settings are damaged") from error


@dataclass(frozen=True)
class WindowScores:
    """What the words of one window say.

    same: (utterances, utterances), the probability that two have one speaker
    counts: the probability of one speaker, two, and so on; None if the model does not count
    """

    same: Floats
    counts: Floats | None


class TextModel:
    """Safe to share between threads."""

    def __init__(self, folder: Path = SHIPPED_MODEL, settings: ModelSettings | None = None) -> None:
        self.settings = settings or ModelSettings.load(folder)
        self._encoder = WindowEncoder(load_tokenizer(folder), self.settings.layout)
        self._session = open_session(folder / NETWORK_FILE)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def score(self, texts: Sequence[str]) -> WindowScores:
        # One window a run: int8 scales are set per run, so a batch would let windows affect
        # one another.
        window = self._encoder.encode([self._encoder.tokenize(text) for text in texts])
        inputs = {name: getattr(window, name)[None] for name in self._inputs}
        outputs = dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        same = (1 + np.tanh(outputs["pair_logits"][0] / 2)) / 2
        np.fill_diagonal(same, 1.0)
        if "count_logits" not in outputs:
            return WindowScores(same, None)
        odds = np.exp(outputs["count_logits"][0] - outputs["count_logits"].max())
        return WindowScores(same, odds / odds.sum())


def load_tokenizer(folder: Path) -> Tokenizer:
    try:
        tokenizer: Tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(folder / TOKENIZER_FILE, "missing or damaged") from error
    return tokenizer
