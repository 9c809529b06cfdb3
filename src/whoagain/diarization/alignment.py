"""Alignment: when each word of a transcript is said.

Subtitles, and Whisper by default, give times only for rows. Those abut, swallow pauses, drift by
seconds and leave out backchannels. Their words are fitted to the speakers' activity by a hidden
semi-Markov model: a word lasts about as long as its letters, has one speaker, and is near its row.
Speakers change, and pauses fall, where the text breaks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from whoagain.arrays import Flags, Floats, Integers
from whoagain.audio.vad import FRAME_S
from whoagain.formats.transcripts.spacing import split_words
from whoagain.parameters import ALIGNMENT
from whoagain.records import Utterance

_STEP_FRAMES = 2
_STEP_S = _STEP_FRAMES * FRAME_S
_MAX_CHAIN_WORDS = 2000  # bounds memory
_MAX_BAND_S = 10
_IMPOSSIBLE = -1e6


@dataclass(frozen=True, eq=False)
class Alignment:
    """spans: (words, 2) in seconds, or NaN for a row without times
    is_fitted: for each word, whether its span is our estimate
    log_ratios: (words, speakers), for those words; 0 for the likeliest speaker
    """

    spans: Floats
    is_fitted: Flags
    log_ratios: Floats


def word_counts(rows: Sequence[Utterance]) -> list[int]:
    """A row without words, as in RTTM, counts as one."""
    return [max(len(split_words(row.text)), 1) for row in rows]


def word_spans(rows: Sequence[Utterance]) -> Floats:
    """(words, 2) in seconds. Words with no times of their own share their row's by their length."""
    spans = []
    for row in _with_ends(rows):
        lengths = np.cumsum([0, *_letters(row)])
        start_s, end_s = np.array([row.start_s, row.end_s], float)
        edges = start_s + np.maximum(end_s - start_s, 0) * lengths / lengths[-1]
        spans.append(row.word_times_s or np.column_stack([edges[:-1], edges[1:]]))
    return np.concatenate(spans)


def is_heard(rows: Sequence[Utterance], speech: Flags) -> Flags:
    """False for a row that a recogniser made up over music or silence."""
    clock = np.cumsum([0, *speech]) * FRAME_S
    heard = []
    for row in _with_ends(rows):
        start_s, end_s = row.start_s or 0.0, row.end_s or np.inf
        # A short row can miss its speech by a little drift.
        slack_s = max(ALIGNMENT.reach_s - (end_s - start_s), 0) / 2
        edges = np.array([start_s - slack_s, end_s + slack_s]) / FRAME_S
        before_s, after_s = clock[edges.clip(0, len(speech)).astype(int)]
        needed_s = min(sum(_letters(row)) / ALIGNMENT.letters_per_s, end_s - start_s + slack_s)
        heard.append(after_s - before_s >= ALIGNMENT.min_heard_share * needed_s)
    return np.array(heard)


def align(rows: Sequence[Utterance], activity: Floats, break_odds: Floats) -> Alignment:
    """`activity` is (frames, speakers). `break_odds` are, for each word, those of a new speaker."""
    rows, spans = _with_ends(rows), word_spans(rows)
    found = Alignment(spans, np.zeros(len(spans), bool), np.zeros((len(spans), activity.shape[1])))
    clock, firsts = _SpeechClock(activity), np.cumsum([0, *word_counts(rows)])
    pace = _pace(rows, clock)
    for chain in _chains(rows):
        words = slice(firsts[chain.start], firsts[chain.stop])
        places, ratios = _Trellis(rows[chain], clock, pace, break_odds[words]).decode()
        is_placed = places[:, 1] > places[:, 0]
        spans[words][is_placed] = clock.spans(places[is_placed])
        found.is_fitted[words], found.log_ratios[words] = True, ratios
    return found


def _letters(row: Utterance) -> list[int]:
    return [len(word) + 1 for word in split_words(row.text)] or [1]


def _with_ends(rows: Sequence[Utterance]) -> list[Utterance]:
    """A row that has no end, or that stays on the screen beside the next, ends as that begins."""
    pairs = list(pairwise(rows))
    overlaps = sum((a.end_s or 0) - (b.start_s or np.inf) > 0.5 for a, b in pairs)
    rolls = overlaps > max(ALIGNMENT.rolling_share * len(pairs), 3)
    ended = []
    for row, following_s in zip(rows, [*(row.start_s for row in rows[1:]), None], strict=True):
        if row.start_s is not None and (row.end_s is None or rolls):
            end_s = row.end_s or row.start_s + 1 + 2 * len(row.text) / ALIGNMENT.letters_per_s
            row = replace(row, end_s=min(end_s, following_s or end_s))
        ended.append(row)
    return ended


def _chains(rows: Sequence[Utterance]) -> Iterator[slice]:
    """Runs of rows whose words have no times, and in which each row follows the one before."""
    first, words = 0, 0
    for index, row in enumerate(rows):
        is_open = row.start_s is not None and bool(split_words(row.text)) and not row.word_times_s
        gap_s = (row.start_s or 0) - (rows[index - 1].end_s or 0)
        follows = -ALIGNMENT.drift_s / 2 < gap_s < 2 * ALIGNMENT.reach_s
        if words and not (is_open and follows and words < _MAX_CHAIN_WORDS):
            yield slice(first, index)
            words = 0
        first = first if words else index
        words += len(split_words(row.text)) * is_open
    if words:
        yield slice(first, len(rows))


class _SpeechClock:
    """Time with the pauses cut out, in steps. Place `n` is the moment before step `n`."""

    def __init__(self, activity: Floats) -> None:
        activity = activity[::_STEP_FRAMES]
        steps = np.flatnonzero(activity.any(axis=1))
        self.places = len(steps) + 1
        self.starts_s = np.append(steps * _STEP_S, np.inf)  # of the speech after each place
        self.ends_s = np.append(-np.inf, (steps + 1) * _STEP_S)  # and of that before it
        self.pauses = np.tanh((self.starts_s - self.ends_s) / 0.2)
        misfits = ALIGNMENT.wrong_voice_cost * _STEP_S * (1 - activity[steps])
        misfits += ALIGNMENT.pause_weight * self.pauses[1:, None]
        self.costs = np.vstack([np.zeros(activity.shape[1]), misfits.cumsum(axis=0)])

    def place(self, time_s: float) -> int:
        return int(np.searchsorted(self.starts_s, time_s))

    def spans(self, places: Integers) -> Floats:
        return np.column_stack([self.starts_s[places[:, 0]], self.ends_s[places[:, 1]]])


@dataclass(frozen=True, eq=False)
class _Word:
    """It lies within `band`, a range of places. The costs are for each of those."""

    band: slice
    start_costs: Floats
    end_costs: Floats
    length_costs: Floats  # for each number of steps, from 1
    change_cost: float


class _Trellis:
    """Scores are (places, speakers): the best log likelihood of a path that is there."""

    def __init__(
        self, rows: Sequence[Utterance], clock: _SpeechClock, pace: float, break_odds: Floats
    ) -> None:
        self._clock, self._pace = clock, pace
        odds = np.split(break_odds, np.cumsum(word_counts(rows))[:-1])
        self._words = [word for pair in zip(rows, odds, strict=True) for word in self._of(*pair)]

    def decode(self) -> tuple[Integers, Floats]:
        """Each word's first and last place, and its max-marginals for each speaker."""
        words, speakers = self._words, self._clock.costs.shape[1]
        before = [np.zeros((len(words[0].start_costs), speakers))]
        for word, following in pairwise(words):
            ended = self._across(word, before[-1])
            before.append(_between(ended, word.band, following.band, following.change_cost))
        places, ratios = np.zeros((len(words), 2), int), np.zeros((len(words), speakers))
        after = np.zeros((len(words[-1].end_costs), speakers))
        for index in reversed(range(len(words))):
            word = words[index]
            onward = self._across(word, after, backwards=True)
            by_start, by_end = before[index] + onward, self._across(word, before[index]) + after
            places[index] = [each.max(axis=1).argmax() for each in (by_start, by_end)]
            places[index] += word.band.start
            ratios[index] = by_start.max(axis=0) - by_start.max()
            earlier = _mirrored(words[index - 1].band)
            after = _between(onward[::-1], _mirrored(word.band), earlier, word.change_cost)[::-1]
        return places, ratios

    def _of(self, row: Utterance, odds: Floats) -> Iterator[_Word]:
        clock, start_s, end_s = self._clock, row.start_s or 0.0, row.end_s or 0.0
        first, last = clock.place(start_s), clock.place(max(start_s, end_s))
        earliest = clock.place(start_s - ALIGNMENT.reach_s)
        latest = clock.place(max(start_s, end_s) + ALIGNMENT.reach_s)
        usual = _usual_steps(row)
        middles = first + (last - first) * (usual.cumsum() - usual / 2) / usual.sum()
        reach = min(ALIGNMENT.reach_s + (last - first) * _STEP_S / 2, _MAX_BAND_S) / _STEP_S
        for index, middle in enumerate(middles):
            band = slice(max(earliest, int(middle - reach)), min(latest, int(middle + reach)) + 1)
            places = np.arange(band.start, band.stop)
            start_costs = -ALIGNMENT.pause_weight * clock.pauses[band] * expit(odds[index] + 2)
            end_costs = -ALIGNMENT.pause_weight * clock.pauses[band]  # it is not inside the word
            if index == 0:  # silence at the start of a row is no error; speech before it is
                error_s = np.maximum(start_s - clock.starts_s[band], (places - first) * _STEP_S)
                start_costs += error_s.clip(0) / ALIGNMENT.drift_s
            if index == len(middles) - 1:
                error_s = np.maximum(clock.ends_s[band] - end_s, (last - places) * _STEP_S)
                end_costs += error_s.clip(0) / ALIGNMENT.drift_s / ALIGNMENT.lingering
            change_cost = np.logaddexp(0, -odds[index]) + ALIGNMENT.change_cost * (odds[index] < 0)
            yield _Word(
                band, start_costs, end_costs, _length_costs(self._pace * usual[index]), change_cost
            )

    def _across(self, word: _Word, scores: Floats, backwards: bool = False) -> Floats:
        """From the scores at a word's start to those at its end."""
        costs = self._clock.costs[word.band]
        entering = costs - word.start_costs[:, None]
        leaving = -costs - word.end_costs[:, None]
        unheard = scores - ALIGNMENT.unheard_cost
        order = slice(None, None, -1 if backwards else 1)
        if backwards:
            entering, leaving = leaving, entering
        longest = len(word.length_costs)
        padding = np.full((longest, scores.shape[1]), _IMPOSSIBLE)
        padded = np.vstack([padding, (scores + entering)[order][:-1]])
        best = (sliding_window_view(padded, longest, axis=0) - word.length_costs[::-1]).max(axis=2)
        crossed: Floats = np.maximum(best[order] + leaving, unheard)
        return crossed


def _usual_steps(row: Utterance) -> Floats:
    """For each word. A short one is slow for its letters."""
    steps: Floats = (np.array(_letters(row)) + 2) / (1.5 * ALIGNMENT.letters_per_s * _STEP_S)
    return steps


def _pace(rows: Sequence[Utterance], clock: _SpeechClock) -> float:
    """How much longer than usual the words last. Languages and scripts differ in that."""
    ratios = [
        (clock.place(row.end_s) - clock.place(row.start_s)) / _usual_steps(row).sum()
        for row in rows
        if row.start_s is not None and row.end_s is not None
    ]
    return float(np.clip(np.median([1.0, *ratios]), *ALIGNMENT.pace_limits))


def _length_costs(usual: float) -> Floats:
    """For one step and more. Student's t on the logarithm, since some words are drawn out."""
    errors = np.log(np.arange(1, min(4 * usual, 60) + 4) / usual) / ALIGNMENT.length_spread
    costs: Floats = 4 * np.log1p(errors**2 / 7)
    return costs


def _between(scores: Floats, source: slice, target: slice, change_cost: float) -> Floats:
    """From the end of a word to the start of the next, past speech that neither has."""
    scores = np.maximum(scores, scores.max(axis=1, keepdims=True) - change_cost)
    cost = ALIGNMENT.unwritten_cost * _STEP_S
    sources, targets = (np.arange(band.start, band.stop) for band in (source, target))
    best = np.maximum.accumulate(scores + cost * sources[:, None])
    reached = best[(targets - source.start).clip(0, len(best) - 1)] - cost * targets[:, None]
    reached[targets < source.start] += _IMPOSSIBLE
    relative: Floats = reached - reached.max()
    return relative


def _mirrored(band: slice) -> slice:
    return slice(1 - band.stop, 1 - band.start)
