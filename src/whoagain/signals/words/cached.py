"""A text model that does not read the same words twice, for labelling a file again and again."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Sequence
from hashlib import sha256
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from whoagain.signals.words.model import TextModel, WindowScores

if TYPE_CHECKING:
    from whoagain.records import Floats

_T = TypeVar("_T")
_MOST_ANSWERS = 2000  # the windows of about 24,000 utterances


class _CachedModel(TextModel):
    """Answers are kept by a hash of the words, so the words themselves are not."""

    def __init__(self, model: TextModel) -> None:
        vars(self).update(vars(model))
        self._answers: OrderedDict[bytes, Any] = OrderedDict()
        self._lock = Lock()

    def score(self, texts: Sequence[str]) -> WindowScores:
        return self._answer(super().score, texts)

    def boundaries(self, words: Sequence[str]) -> Floats:
        return self._answer(super().boundaries, words)

    def _answer(self, ask: Callable[[Sequence[str]], _T], texts: Sequence[str]) -> _T:
        key = sha256(ascii([ask.__name__, *texts]).encode()).digest()
        with self._lock:
            known = self._answers.pop(key, None)
        answer: _T = ask(texts) if known is None else known
        with self._lock:
            self._answers[key] = answer
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.popitem(last=False)
        return answer


def cached(model: TextModel) -> TextModel:
    return model if isinstance(model, _CachedModel) else _CachedModel(model)
