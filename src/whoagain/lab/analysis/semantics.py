"""Table 6: does the model hear one speaker, or only similar words?

In the paper's notation P is the prediction, S the true relation and C the similarity of meaning;
1 marks a yes or no, and 2 a number.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.stats import spearmanr, ttest_ind

from whoagain.lab.scored import Scored

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from whoagain.records import Floats

    Embed = Callable[[Sequence[str]], Floats]
    """Unit vectors for texts, each read on its own."""


def correlation_table(scored: Sequence[Scored], embed: Embed) -> list[dict[str, str]]:
    """Empty if too few segments have both a pair with one speaker and a pair with two."""
    pairs = list(_balanced_pairs(scored))
    if len(pairs) < 4:
        return []
    s1 = np.array([each.truth[a] == each.truth[b] for each, a, b in pairs])
    p2 = np.array([each.scores.windows[0].same[a, b] for each, a, b in pairs])
    vectors = embed([each.rows[index].text for each, *both in pairs for index in both])
    c2 = (vectors[::2] * vectors[1::2]).sum(axis=1)
    p1, c1 = p2 > 0.5, c2.argsort().argsort() >= len(c2) / 2
    rows = [
        ("Correctness", f"P1-S1 {np.mean(p1 == s1):.3f}", f"P2-S1 {_p_value(p2, s1)}", ""),
        (
            "Confusion",
            f"P1-C1 {np.mean(p1 == c1):.3f}",
            f"P1-C2 {_p_value(c2, p1)}, P2-C1 {_p_value(p2, c1)}",
            f"P2-C2 {spearmanr(p2, c2).statistic:.3f}",
        ),
        ("Inherence", f"S1-C1 {np.mean(s1 == c1):.3f}", f"S1-C2 {_p_value(c2, s1)}", ""),
    ]
    headings = ("Correlation", "Accuracy", "p of Student's t", "Spearman")
    return [dict(zip(headings, row, strict=True)) for row in rows]


def _balanced_pairs(scored: Sequence[Scored]) -> Iterator[tuple[Scored, int, int]]:
    """From each segment that has both kinds, one pair with one speaker and one with two."""
    random = np.random.default_rng(0)
    for each in scored:
        pairs = np.column_stack(np.triu_indices(len(each.truth), 1))
        same = each.truth[pairs[:, 0]] == each.truth[pairs[:, 1]]
        if same.any() and not same.all():
            for kind in (same, ~same):
                earlier, later = random.choice(pairs[kind])
                yield each, earlier, later


def _p_value(values: Floats, group: NDArray[np.bool_]) -> str:
    if min(group.sum(), (~group).sum()) < 2:
        return "undefined"
    wide = values.astype(np.float64)  # in single precision, a p below 1e-45 becomes zero
    return f"{ttest_ind(wide[group], wide[~group]).pvalue:.1e}"
