"""Lay a window of utterances out as `[CLS] u1 [CLS] u2 ... [SEP]`, for training and use alike."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from whoagain.arrays import Integers

PADDING = -1
RUN_ON_TOKENS = 96  # how much run-on text the network reads at once
_NOT_WORD = re.compile(r"[^\w']")
_EDGE_CHARACTERS = 4000  # far more than any token limit keeps of either end


@dataclass(frozen=True)
class Layout:
    """How an encoder wants its input."""

    cls_id: int
    sep_id: int
    max_utterance_tokens: int
    max_window_tokens: int


@dataclass(frozen=True)
class EncodedWindow:
    """A window as the network takes it.

    token_ids: (tokens,)
    owners: (tokens,), the utterance that each token belongs to
    spans: (utterances, longest), the positions of each utterance's tokens, then PADDING
    """

    token_ids: Integers
    owners: Integers
    spans: Integers


class WindowEncoder:
    """Turns texts into tokens, and windows of those into network input."""

    def __init__(self, tokenizer: Tokenizer, layout: Layout) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a "[SEP]" in a transcript is only text
        self.tokenizer = tokenizer
        self.layout = layout

    def tokenize(self, text: str) -> list[int]:
        if len(text) > 2 * _EDGE_CHARACTERS:
            text = f"{text[:_EDGE_CHARACTERS]} {text[-_EDGE_CHARACTERS:]}"
        text = text.encode(errors="ignore").decode()  # JSON can hold half of a surrogate pair
        token_ids = self.tokenizer.encode(text, add_special_tokens=False).ids
        return _keep_ends(token_ids, self.layout.max_utterance_tokens)

    def tokenize_run_on(self, words: Sequence[str]) -> list[list[int]]:
        """The tokens of each word, as a recogniser without case or punctuation would give it."""
        bare = (unpunctuated(word[:40]) for word in words)
        return [self.tokenize(f" {word.lower()}") if word else [] for word in bare]

    def encode_run_on(self, token_ids: Sequence[int]) -> EncodedWindow:
        """At most RUN_ON_TOKENS tokens, as a window of one utterance."""
        ids = np.array([self.layout.cls_id, *token_ids, self.layout.sep_id])
        return EncodedWindow(ids, np.zeros(len(ids), int), np.arange(len(ids) - 1)[None])

    def encode(self, utterances: Sequence[list[int]]) -> EncodedWindow:
        room = self.layout.max_window_tokens - len(utterances) - 1
        limit = _fair_limit([len(tokens) for tokens in utterances], room)
        rows = [[self.layout.cls_id, *_keep_ends(tokens, limit)] for tokens in utterances]
        lengths = np.array([len(row) for row in rows])
        offsets = np.arange(lengths.max())
        starts = lengths.cumsum() - lengths
        return EncodedWindow(
            token_ids=np.array([token for row in rows for token in row] + [self.layout.sep_id]),
            owners=np.append(np.repeat(np.arange(len(rows)), lengths), len(rows) - 1),
            spans=np.where(offsets < lengths[:, None], starts[:, None] + offsets, PADDING),
        )


def unpunctuated(text: str) -> str:
    """Apostrophes stay, and so do combining marks, which are the vowels of Hindi and Thai."""

    def kept(match: re.Match[str]) -> str:
        return match[0] if unicodedata.category(match[0]).startswith("M") else " "

    return " ".join(_NOT_WORD.sub(kept, text.replace("\u2019", "'")).split())


def _keep_ends(tokens: list[int], limit: int) -> list[int]:
    """Drop the middle: how a turn opens and closes says the most about who speaks next."""
    if len(tokens) <= limit:
        return tokens
    tail = limit // 2
    return tokens[: limit - tail] + tokens[len(tokens) - tail :]


def _fair_limit(lengths: Sequence[int], room: int) -> int:
    """The highest cap on each length that keeps their sum within `room`."""
    for index, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - index)
        if length > share:
            return share
        room -= length
    return max(lengths)
