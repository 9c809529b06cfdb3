"""An endless, seeded stream of training batches, restyled as real transcripts are."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from random import Random
from statistics import fmean

from whoagain.formats.transcripts.spacing import cut, join_words, split_words
from whoagain.lab.corpus import Corpus, segments
from whoagain.lab.recipes import Recipe
from whoagain.records import Utterance
from whoagain.text.tokens import unpunctuated

# Rows that share one style. The nine that ten-turn windows leave over let their cuts move.
_STRETCH_UTTERANCES = 129
_GROUP_TOKENS = 700
# How many are sorted together to find ones of like length.
_POOL_GROUPS = 600
_POOL_BATCHES = 50
_FIXED_BATCH_WINDOWS = 5  # the paper's 3 + 1 + 1
_TOKENS_PER_WORD = 1.3


_WHOLE_TURNS_SHARE = 0.12
_FRAGMENTS_SHARE = 0.10
_UNPUNCTUATED_SHARE = 0.22
_NO_FILLERS_SHARE = 0.15
_MISHEARD_SHARE = 0.08
_MAX_WORD_ERROR_RATE = 0.25
# Recognisers miss listeners' short remarks, and no corpus of ours is two people talking aloud.
_ONE_RECOGNISED_SHARE = 0.08
_TWO_HEARD_SHARE = 0.25
_REMARK_WORDS = 4
_FLOOR_UTTERANCES = 26

_FILLER = re.compile(r"(?<![\w-])(?:u+h+|u+m+|erm?)(?![\w-]),?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Window:
    """Consecutive utterances with true speakers. Act labels mean something within `corpus`."""

    corpus: str
    number: int  # of its conversation, in the corpus
    utterances: tuple[Utterance, ...]

    @property
    def conversation(self) -> tuple[str, int]:
        return self.corpus, self.number


Group = list[Window]
"""Windows of one size that go into the same batch."""


def batches(corpora: Sequence[Corpus], recipe: Recipe, seed: int) -> Iterator[list[Window]]:
    """Batches whose windows all have the same number of utterances."""
    random = Random(seed)
    streams = [_groups(corpus, recipe, random) for corpus in corpora]
    drawn = [0.0] * len(corpora)
    while True:
        if recipe.batch_tokens is None:
            filled = _batch_by_quota(streams, _quotas(corpora), recipe)
        else:
            pool = []
            for _ in range(_POOL_GROUPS):
                behind = drawn.index(min(drawn))
                pool.append(next(streams[behind]))
                drawn[behind] += len(pool[-1]) / corpora[behind].weight
            filled = list(batch_by_length(pool, recipe, recipe.batch_tokens))
        random.shuffle(filled)
        yield from filled


def steps_per_epoch(corpora: Sequence[Corpus], recipe: Recipe) -> float:
    """Batches that hold as many windows as the corpora do together."""
    size = round(fmean(recipe.window_sizes))
    if recipe.batch_tokens is None:
        return sum(len(segments(corpus.train, size)) for corpus in corpora) / sum(_quotas(corpora))
    tokens = sum(
        _estimated_tokens(talk.utterances[start : start + size], recipe)
        for corpus in corpora
        for talk in corpus.train
        for start in range(0, len(talk.utterances), size)
    )
    return tokens / recipe.batch_tokens


def _quotas(corpora: Sequence[Corpus]) -> list[int]:
    total = sum(corpus.weight for corpus in corpora)
    return [max(1, round(_FIXED_BATCH_WINDOWS * corpus.weight / total)) for corpus in corpora]


def _batch_by_quota(
    streams: Sequence[Iterator[Group]], quotas: Sequence[int], recipe: Recipe
) -> list[list[Window]]:
    """Batches with a fixed number of windows from each stream, short ones with short ones."""
    filled: list[list[Window]] = [[] for _ in range(_POOL_BATCHES)]
    for stream, quota in zip(streams, quotas, strict=True):
        pool = sorted(islice(stream, quota * _POOL_BATCHES), key=lambda g: _longest(g, recipe))
        for rank, group in enumerate(pool):
            filled[rank // quota] += group
    return filled


def batch_by_length(groups: list[Group], recipe: Recipe, tokens: int) -> Iterator[Group]:
    """Join groups of one size and like length, so that little time goes on padding."""
    ordered = sorted(groups, key=lambda group: (len(group[0].utterances), _longest(group, recipe)))
    for _, same_size in groupby(ordered, key=lambda group: len(group[0].utterances)):
        batch: Group = []
        for group in same_size:
            if batch and (len(batch) + len(group) / 2) * _longest(group, recipe) > tokens:
                yield batch
                batch = []
            batch += group
        yield batch


def _longest(group: Group, recipe: Recipe) -> float:
    return max(_estimated_tokens(window.utterances, recipe) for window in group)


def _estimated_tokens(utterances: Sequence[Utterance], recipe: Recipe) -> float:
    # Counting words, not tokens, lets a resumed run skip its finished batches quickly.
    lengths = (len(split_words(row.text)) * _TOKENS_PER_WORD + 1 for row in utterances)
    total = sum(min(length, recipe.max_utterance_tokens) + 1 for length in lengths)
    return min(total, recipe.max_window_tokens)


def _groups(corpus: Corpus, recipe: Recipe, random: Random) -> Iterator[Group]:
    """Pass over the corpus again and again, each time in a new order."""
    while True:
        groups: list[Group] = []
        for number, talk in enumerate(corpus.train):
            if recipe.recut:
                cuts = _recut(talk.utterances, recipe, random)
                # Far-apart windows of a conversation meet in a batch, to be told apart by speaker.
                alone = [[Window(corpus.name, number, rows)] for rows in cuts]
                groups += batch_by_length(alone, recipe, _GROUP_TOKENS)
            else:
                parts = segments([talk], recipe.window_sizes[0])
                groups += ([Window(corpus.name, number, part.utterances)] for part in parts)
        random.shuffle(groups)
        yield from groups


def _recut(
    utterances: Sequence[Utterance], recipe: Recipe, random: Random
) -> Iterator[tuple[Utterance, ...]]:
    for start in range(0, len(utterances), _STRETCH_UTTERANCES):
        rows = utterances[start : start + _STRETCH_UTTERANCES]
        if recipe.restyle:
            rows = restyle(rows, random)
        if 2 <= len(rows) < min(recipe.window_sizes):
            yield tuple(rows)
        sizes: list[int] = []
        spare, choices = len(rows), recipe.window_sizes
        while fitting := [size for size in choices if size <= spare]:
            sizes.append(random.choice(fitting))
            spare -= sizes[-1]
            if len(utterances) <= _STRETCH_UTTERANCES:
                choices = (sizes[0],)  # or its few windows would never meet in a batch
        random.shuffle(sizes)
        position = random.randint(0, spare)
        for size in sizes:
            yield tuple(rows[position : position + size])
            position += size


def restyle(utterances: Sequence[Utterance], random: Random) -> list[Utterance]:
    """The same stretch of talk as some other transcriber or recogniser might have given it."""
    rows = list(utterances)
    draw = random.random()
    if draw < _ONE_RECOGNISED_SHARE + _TWO_HEARD_SHARE:
        rows = list(
            _without_backchannels(rows, recognised=1 if draw < _ONE_RECOGNISED_SHARE else 2)
        )
    if random.random() < _NO_FILLERS_SHARE:
        rows = _cleaned(rows, partial(_FILLER.sub, " "))
    draw = random.random()
    if draw < _WHOLE_TURNS_SHARE:
        rows = list(_whole_turns(rows))
    elif draw < _WHOLE_TURNS_SHARE + _FRAGMENTS_SHARE:
        rows = list(_fragments(rows, random))
    if random.random() < _UNPUNCTUATED_SHARE:
        rows = _cleaned(rows, unpunctuated)
    if random.random() < _MISHEARD_SHARE:
        rows = misheard(rows, random.uniform(0, _MAX_WORD_ERROR_RATE), random)
    return rows


def misheard(rows: list[Utterance], rate: float, random: Random) -> list[Utterance]:
    """Drop, replace or add words at `rate`. The wrong words come from the same talk."""
    vocabulary = [word for row in rows for word in split_words(unpunctuated(row.text))]

    def recognised(word: str) -> list[str]:
        if not vocabulary or random.random() >= rate:
            return [word]
        wrong = random.choice(vocabulary)
        return random.choice(([], [wrong], [wrong], [wrong, word]))

    texts = (
        join_words(each for word in split_words(row.text) for each in recognised(word))
        for row in rows
    )
    return [replace(row, text=text or row.text) for row, text in zip(rows, texts, strict=True)]


def _without_backchannels(rows: list[Utterance], recognised: int) -> Iterator[Utterance]:
    """Drop the short remarks of all but the `recognised` speakers who say the most nearby."""
    for start in range(0, len(rows), _FLOOR_UTTERANCES):
        near = rows[start : start + _FLOOR_UTTERANCES]
        words = Counter(row.speaker for row in near for _ in split_words(row.text))
        main = dict(words.most_common(recognised))
        for row in near:
            if row.speaker in main or len(split_words(row.text)) > _REMARK_WORDS:
                yield row


def _cleaned(rows: list[Utterance], clean: Callable[[str], str]) -> list[Utterance]:
    cleaned = (replace(row, text=" ".join(clean(row.text).split())) for row in rows)
    return [row for row in cleaned if any(character.isalnum() for character in row.text)]


def _whole_turns(rows: list[Utterance]) -> Iterator[Utterance]:
    for speaker, turn in groupby(rows, key=lambda row: row.speaker):
        yield Utterance(" ".join(row.text for row in turn), speaker)


def _fragments(rows: list[Utterance], random: Random) -> Iterator[Utterance]:
    """Break long rows as subtitles do, at a width that ignores grammar."""
    width = random.randint(6, 14)
    for row in rows:
        first, count = 0, len(split_words(row.text))
        if count <= width:
            yield row
            continue
        while first < count:
            after = first + width + random.randint(-2, 2)
            yield Utterance(cut(row.text, first, after), row.speaker)
            first = after
