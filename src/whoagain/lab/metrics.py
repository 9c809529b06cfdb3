"""How well a clustering agrees with the truth, and tables of such figures."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from whoagain.arrays import Flags, Floats, Integers

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class PairCounts:
    """Pairs of items that are together in the truth, in the prediction, and in both."""

    true: int
    predicted: int
    both: int

    @property
    def precision(self) -> float:
        return self.both / self.predicted if self.predicted else 1.0

    @property
    def recall(self) -> float:
        return self.both / self.true if self.true else 1.0

    @property
    def f1(self) -> float:
        return _f1(self.both, self.true, self.predicted)


@dataclass(frozen=True)
class Score:
    """Counts over some conversations. Scores add up, so any subset can be summarised."""

    conversations: int = 0
    utterances: int = 0
    right_utterances: int = 0
    words: int = 0
    right_words: int = 0
    ari_sum: float = 0.0
    true_changes: int = 0
    predicted_changes: int = 0
    found_changes: int = 0
    exact_counts: int = 0
    near_counts: int = 0
    miscounted_speakers: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def accuracy(self) -> float:
        """ACC of the text paper: over all utterances, under each conversation's best mapping."""
        return self.right_utterances / self.utterances

    @property
    def word_accuracy(self) -> float:
        return self.right_words / max(self.words, 1)

    @property
    def ari(self) -> float:
        """ARI of the text paper: the mean over conversations."""
        return self.ari_sum / self.conversations

    @property
    def change_f1(self) -> float:
        return _f1(self.found_changes, self.true_changes, self.predicted_changes)

    @property
    def count_exact(self) -> float:
        return self.exact_counts / self.conversations

    @property
    def count_within_one(self) -> float:
        return self.near_counts / self.conversations

    @property
    def count_error(self) -> float:
        """By how many speakers the count is off, on average."""
        return self.miscounted_speakers / self.conversations


def numbered(labels: Iterable[Hashable]) -> Integers:
    """Labels as numbers from 0, in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def score(true: Integers, predicted: Integers, words: Integers | None = None) -> Score:
    """`words` has each utterance's number of words."""
    words = np.ones(len(true), int) if words is None else words
    true_changes, predicted_changes = np.diff(true) != 0, np.diff(predicted) != 0
    count_error = abs(len(np.unique(true)) - len(np.unique(predicted)))
    return Score(
        conversations=1,
        utterances=len(true),
        right_utterances=int(is_right(true, predicted).sum()),
        words=int(words.sum()),
        right_words=int(words @ is_right(true, predicted, words)),
        ari_sum=adjusted_rand_index(true, predicted),
        true_changes=int(true_changes.sum()),
        predicted_changes=int(predicted_changes.sum()),
        found_changes=int((true_changes & predicted_changes).sum()),
        exact_counts=int(count_error == 0),
        near_counts=int(count_error <= 1),
        miscounted_speakers=count_error,
    )


def is_right(true: Integers, predicted: Integers, weights: Integers | int = 1) -> NDArray[np.bool_]:
    """Which items are right under the best one-to-one mapping of predicted to true labels."""
    table = np.zeros((predicted.max() + 1, true.max() + 1), int)
    np.add.at(table, (predicted, true), weights)
    mapping = np.full(len(table), -1)
    rows, columns = linear_sum_assignment(table, maximize=True)
    mapping[rows] = columns
    right: NDArray[np.bool_] = mapping[predicted] == true
    return right


def pair_counts(true: Integers, predicted: Integers) -> PairCounts:
    def pairs(labels: Integers) -> int:
        sizes = np.unique(labels, return_counts=True)[1]
        return int((sizes * (sizes - 1) // 2).sum())

    return PairCounts(
        pairs(true), pairs(predicted), pairs(true * (predicted.max() + 1) + predicted)
    )


def adjusted_rand_index(true: Integers, predicted: Integers) -> float:
    """Equal to scikit-learn's, whose checks take longer than decoding a ten-turn segment."""
    counts = pair_counts(true, predicted)
    if counts.true == counts.predicted == counts.both:
        return 1.0
    chance = counts.true * counts.predicted / (len(true) * (len(true) - 1) / 2)
    return (counts.both - chance) / ((counts.true + counts.predicted) / 2 - chance)


def bootstrap_margins(scores: Sequence[Score], samples: int = 1000) -> tuple[float, float]:
    """Half the width of the 95% intervals of accuracy and ARI, resampling conversations."""
    table = np.array([(each.right_utterances, each.utterances, each.ari_sum) for each in scores])
    random = np.random.default_rng(0)
    sums = np.array(
        [table[random.integers(len(table), size=len(table))].sum(0) for _ in range(samples)]
    )
    low, high = np.quantile(
        [sums[:, 0] / sums[:, 1], sums[:, 2] / len(table)], [0.025, 0.975], axis=1
    )
    return float(high[0] - low[0]) / 2, float(high[1] - low[1]) / 2


def calibration_error(probabilities: Floats, right: NDArray[np.bool_]) -> float:
    """The expected gap between stated probability and share right, over ten equal bins."""
    bins = np.minimum((probabilities * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - right)).sum() / len(right))


def _f1(found: int, true: int, predicted: int) -> float:
    return 2 * found / (true + predicted) if true + predicted else 1.0


def b_cubed(true: Integers, predicted: Integers) -> tuple[float, float]:
    """Precision and recall averaged over calls, so that a frequent caller does not rule them."""
    both = _sizes(true * (predicted.max() + 1) + predicted)
    return float(np.mean(both / _sizes(predicted))), float(np.mean(both / _sizes(true)))


def speakers_in_groups(true: Integers, predicted: Integers) -> Integers:
    """How many people each group holds."""
    return np.bincount(np.unique([predicted, true], axis=1)[0])


def false_links(true: Integers, predicted: Integers) -> int:
    """How often a person was put in a group that already had somebody else."""
    return int(np.maximum(speakers_in_groups(true, predicted) - 1, 0).sum())


def is_well_placed(true: Integers, predicted: Integers) -> Flags:
    """The event that `probability` is about.

    A call in a group is right if most of the others are by its speaker; a lone call, if its
    speaker made no other.
    """
    both, sizes = _sizes(true * (predicted.max() + 1) + predicted), _sizes(predicted)
    return np.where(sizes > 1, 2 * (both - 1) >= sizes - 1, _sizes(true) == 1)


def equal_error_rate(scores: Floats, same: Flags) -> float | None:
    if same.all() or not same.any():
        return None
    ranked = same[np.argsort(-scores, kind="stable")]
    missed = 1 - np.cumsum(ranked) / ranked.sum()
    false = np.cumsum(~ranked) / (~ranked).sum()
    return float(np.maximum(missed, false).min())


def log_ratio_cost(log_ratios: Floats, same: Flags) -> float | None:
    """Cllr, in bits: 0 for ratios that are sure and right, 1 for ratios that say nothing."""
    if same.all() or not same.any():
        return None
    costs = np.logaddexp(0, np.where(same, -log_ratios, log_ratios)) / np.log(2)
    return float(costs[same].mean() + costs[~same].mean()) / 2


def _sizes(labels: Integers) -> Integers:
    _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[numbers]


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [
        headings,
        *([row.get(heading, "").replace("|", "\\|") for heading in headings] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in cells)
