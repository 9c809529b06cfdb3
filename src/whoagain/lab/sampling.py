"""An endless, seeded stream of training batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from random import Random
from statistics import fmean

from whoagain.lab.corpus import Corpus, segments
from whoagain.lab.recipes import Recipe
from whoagain.lab.restyle import restyle
from whoagain.records import Utterance

_STRETCH_UTTERANCES = 120  # rows that share one style
_POOL_WINDOWS = 1024  # windows sorted together to find ones of like length
_POOL_BATCHES = 50
_FIXED_BATCH_WINDOWS = 5  # the paper's 3 + 1 + 1
_TOKENS_PER_WORD = 1.3


@dataclass(frozen=True)
class Window:
    """Consecutive utterances with true speakers. Act labels mean something within `corpus`."""

    corpus: str
    utterances: tuple[Utterance, ...]


def batches(corpora: Sequence[Corpus], recipe: Recipe, seed: int) -> Iterator[list[Window]]:
    """Batches whose windows all have the same number of utterances."""
    random = Random(seed)
    streams = [_windows(corpus, recipe, random) for corpus in corpora]
    weights = [corpus.weight for corpus in corpora]
    while True:
        if recipe.batch_tokens is None:
            filled = _batch_by_quota(streams, _quotas(corpora), recipe)
        else:
            pool = [next(stream) for stream in random.choices(streams, weights, k=_POOL_WINDOWS)]
            filled = list(batch_by_length(pool, recipe, recipe.batch_tokens))
        random.shuffle(filled)
        yield from filled


def steps_per_epoch(corpora: Sequence[Corpus], recipe: Recipe) -> float:
    """Batches that hold as many windows as the corpora do together."""
    size = round(fmean(recipe.window_sizes))
    if recipe.batch_tokens is None:
        return sum(len(segments(corpus.train, size)) for corpus in corpora) / sum(_quotas(corpora))
    tokens = sum(
        _estimated_tokens(Window(corpus.name, talk.utterances[start : start + size]), recipe)
        for corpus in corpora
        for talk in corpus.train
        for start in range(0, len(talk.utterances), size)
    )
    return tokens / recipe.batch_tokens


def _quotas(corpora: Sequence[Corpus]) -> list[int]:
    total = sum(corpus.weight for corpus in corpora)
    return [max(1, round(_FIXED_BATCH_WINDOWS * corpus.weight / total)) for corpus in corpora]


def _batch_by_quota(
    streams: Sequence[Iterator[Window]], quotas: Sequence[int], recipe: Recipe
) -> list[list[Window]]:
    """Batches with a fixed number of windows from each stream, short ones with short ones."""
    filled: list[list[Window]] = [[] for _ in range(_POOL_BATCHES)]
    for stream, quota in zip(streams, quotas, strict=True):
        pool = islice(stream, quota * _POOL_BATCHES)
        for rank, window in enumerate(sorted(pool, key=lambda w: _estimated_tokens(w, recipe))):
            filled[rank // quota].append(window)
    return filled


def batch_by_length(windows: list[Window], recipe: Recipe, tokens: int) -> Iterator[list[Window]]:
    """Group windows of one size and like length, so that little time goes on padding."""
    ordered = sorted(windows, key=lambda w: (len(w.utterances), _estimated_tokens(w, recipe)))
    for _, same_size in groupby(ordered, key=lambda window: len(window.utterances)):
        batch: list[Window] = []
        for window in same_size:
            if batch and (len(batch) + 0.5) * _estimated_tokens(window, recipe) > tokens:
                yield batch
                batch = []
            batch.append(window)
        yield batch


def _estimated_tokens(window: Window, recipe: Recipe) -> float:
    # Counting words, not tokens, lets a resumed run skip its finished batches quickly.
    lengths = (len(row.text.split()) * _TOKENS_PER_WORD + 1 for row in window.utterances)
    total = sum(min(length, recipe.max_utterance_tokens) + 1 for length in lengths)
    return min(total, recipe.max_window_tokens)


def _windows(corpus: Corpus, recipe: Recipe, random: Random) -> Iterator[Window]:
    """Pass over the corpus again and again, each time in a new order."""
    while True:
        if recipe.augment:
            cuts = [cut for talk in corpus.train for cut in _recut(talk.utterances, recipe, random)]
        else:
            cuts = [part.utterances for part in segments(corpus.train, recipe.window_sizes[0])]
        random.shuffle(cuts)
        yield from (Window(corpus.name, cut) for cut in cuts)


def _recut(
    utterances: Sequence[Utterance], recipe: Recipe, random: Random
) -> Iterator[tuple[Utterance, ...]]:
    for start in range(0, len(utterances), _STRETCH_UTTERANCES):
        rows = restyle(utterances[start : start + _STRETCH_UTTERANCES], random)
        if 2 <= len(rows) < min(recipe.window_sizes):
            yield tuple(rows)
        sizes = []
        spare = len(rows)
        while fitting := [size for size in recipe.window_sizes if size <= spare]:
            sizes.append(random.choice(fitting))
            spare -= sizes[-1]
        random.shuffle(sizes)
        position = random.randint(0, spare)
        for size in sizes:
            yield tuple(rows[position : position + size])
            position += size
