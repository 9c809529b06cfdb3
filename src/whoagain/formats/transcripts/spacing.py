"""Where words start and end, also in scripts that put no blanks between them.

Elsewhere a word is what `str.split` gives. In Chinese and Japanese it is one character, and in
Thai about a syllable, each with its punctuation. That needs no dictionary, and is fine enough to
carry times and to cut a row.
"""

import re
from collections.abc import Iterable
from itertools import pairwise

_HAN_AND_KANA = "\u3005\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_SMALL_KANA = "ぁぃぅぇぉっゃゅょァィゥェォッャュョー"
_THAI = "\u0e01-\u0e4e"
_THAI_CONSONANT = "[\u0e01-\u0e2e]"
_THAI_VOWEL = "[\u0e2f-\u0e3a\u0e45-\u0e4b\u0e4d]"  # and the other signs that follow a consonant
_THAI_ONSET = f"(?:[กขคตปพผห][รลวนมงญย](?={_THAI_VOWEL})|{_THAI_CONSONANT})"
_THAI_SYLLABLE = (
    f"[\u0e40-\u0e44]?{_THAI_ONSET}{_THAI_VOWEL}*"
    f"(?:(?!{_THAI_ONSET}{_THAI_VOWEL}){_THAI_CONSONANT}){{0,3}}"
)
_OPENERS = "(\\[\u201c\u2018\u3008\u300a\u300c\u300e\u3010\uff08"
_LETTERS = _HAN_AND_KANA + _THAI

_UNSPACED = re.compile(f"[{_LETTERS}]")
_UNSPACED_OR_MARK = re.compile(f"[{_LETTERS}\u3001-\u303f\u30fc\uff01-\uff20]")
_THAI_LETTER = re.compile(f"[{_THAI}]")
_BLANK_WORD = re.compile(r"\S+")
_WORD = re.compile(
    rf"[^\s\w{_LETTERS}]*+(?:{_THAI_SYLLABLE}|[{_LETTERS}][{_SMALL_KANA}]*)[^\s\w{_OPENERS}]*"
    rf"|[^\s{_LETTERS}]+"
)


def split_words(text: str) -> list[str]:
    return _WORD.findall(text) if is_unspaced(text) else text.split()


def find_words(text: str) -> list[re.Match[str]]:
    """`split_words`, with the place of each."""
    return list((_WORD if is_unspaced(text) else _BLANK_WORD).finditer(text))


def cut(text: str, first: int, after: int) -> str:
    """Words `first` to `after`, with one blank wherever they had any."""
    if not is_unspaced(text):
        return " ".join(text.split()[first:after])
    words = find_words(text)[first:after]
    return " ".join(text[words[0].start() : words[-1].end()].split()) if words else ""


def gaps(text: str) -> list[bool]:
    """For each word, whether a blank or the start of the text comes before it."""
    words = find_words(text)
    return [True] * bool(words) + [left.end() < right.start() for left, right in pairwise(words)]


def join_words(texts: Iterable[str]) -> str:
    """With blanks between them, except in Chinese and Japanese."""
    joined: list[str] = []
    for text in filter(None, texts):
        edges = joined[-1][-1] + text[0] if joined else ""
        is_tight = len(_UNSPACED_OR_MARK.findall(edges)) == 2 and not is_thai(edges)
        joined.append(text if is_tight or not joined else f" {text}")
    return "".join(joined)


def is_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_UNSPACED.search(text))


def is_thai(text: str) -> bool:
    return bool(_THAI_LETTER.search(text))
