"""Tell English from other languages, which is all that choosing a model takes."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from math import sqrt

from whoagain.formats.transcripts.spacing import is_unspaced
from whoagain.parameters import SENTENCES

# Frequent in any English talk, and rare in its neighbours' spelling.
_ENGLISH = frozenset(
    "the and you that it this what have with for not are but they be there your would can "  # noqa: SIM905
    "just yeah yes okay right how about know think if or from thank thanks my well to of i "
    "it's that's i'm don't he she his her at up out".split()
)
_WORD = re.compile(r"[a-z\u00c0-\u024f']+|[^\W\d_]")  # other scripts count letter by letter
_LAST_LATIN = "\u024f"
_SAMPLED_TEXTS = 500
_MAX_WORDS = 10_000


def are_unspaced(words: Sequence[str]) -> bool:
    """Whether most are characters or syllables of a script without blanks between words."""
    return sum(map(is_unspaced, words)) > len(words) / 2


def looks_foreign(texts: Iterable[str]) -> bool:
    """Whether about half of the text, or more, is in another language than English."""
    every = list(texts)
    spread = every[:: len(every) // _SAMPLED_TEXTS + 1]
    words = (word for text in spread for word in _WORD.findall(text.casefold()))
    sample = list(islice(words, _MAX_WORDS))
    if sum(word[0] > _LAST_LATIN for word in sample) > len(sample) / 2:
        return True
    if len(sample) < SENTENCES.min_language_words:
        return False
    share = sum(word in _ENGLISH for word in sample) / len(sample)
    margin = SENTENCES.english_share_margin / sqrt(len(sample))
    return bool(share < SENTENCES.min_english_share - margin)
