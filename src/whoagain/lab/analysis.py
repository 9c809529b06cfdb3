"""Section 5 of the text paper: what a model's pair scores do and do not follow.

Table 5 counts speakers from eigenvalues, Table 6 sets speakers against similar words, and Figure 2
shows how the error of a pair's score grows with its distance.

In the notation of Table 6, P is the prediction, S the true relation and C the similarity of
meaning; 1 marks a yes or no, and 2 a number.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import spearmanr, ttest_ind
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from whoagain.arrays import Floats, Integers
from whoagain.clustering.spectral import count_below, laplacian_eigenvalues
from whoagain.lab.evaluation import Scored
from whoagain.lab.metrics import markdown_table
from whoagain.lab.recipes import MULTILINGUAL, PAPER
from whoagain.lab.text.encoders import embed_alone
from whoagain.lab.tuning import best_eigenvalue_threshold
from whoagain.runtime.files import write_bytes
from whoagain.text.language import looks_foreign

Embed = Callable[[Sequence[str]], Floats]
"Unit vectors for texts, each read on its own."


_HELD_OUT_EVERY = 10
_EPOCHS = 200


_PAGE = """\
## Counting speakers (Table 5)

{counts}
## Speaker relation and similarity of meaning, on validation (Table 6)

{correlations}
## Error by position (Figure 2)

![Mean error of the pair score, by the positions of its utterances]({picture})
"""


def count_table(valid: Sequence[Scored], test: Sequence[Scored]) -> list[dict[str, str]]:
    """Both are fitted on `valid`."""
    threshold = best_eigenvalue_threshold(valid)
    scaler = StandardScaler().fit(_eigenvalues(valid))
    network = _perceptron(scaler.transform(_eigenvalues(valid)), _counts(valid))
    rows = [{"Method": "Spectral gap"}, {"Method": "MLP"}]
    for split, scored in (("valid", valid), ("test", test)):
        eigenvalues = _eigenvalues(scored)
        by_gap = np.array([count_below(each, threshold) for each in eigenvalues])
        by_network = network.predict(scaler.transform(eigenvalues))
        for row, counts in zip(rows, (by_gap, by_network), strict=True):
            errors = np.abs(counts - _counts(scored))
            row[f"Exact, {split}"] = f"{np.mean(errors == 0):.3f}"
            row[f"Within one, {split}"] = f"{np.mean(errors <= 1):.3f}"
    return rows


def _perceptron(features: Floats, counts: Integers) -> MLPClassifier:
    """Fitted on nine tenths, and stopped at the epoch that does best on the rest."""
    held = np.arange(len(counts)) % _HELD_OUT_EVERY == 0
    network = MLPClassifier((64,), random_state=0)
    best, best_accuracy = network, -1.0
    with warnings.catch_warnings(action="ignore"):  # it remarks on small sets
        for _ in range(_EPOCHS):
            network.partial_fit(features[~held], counts[~held], classes=np.unique(counts))
            if (accuracy := network.score(features[held], counts[held])) >= best_accuracy:
                best, best_accuracy = deepcopy(network), accuracy
    return best


def _eigenvalues(scored: Sequence[Scored]) -> Floats:
    return np.array([laplacian_eigenvalues(each.scores.windows[0].same) for each in scored])


def _counts(scored: Sequence[Scored]) -> Integers:
    return np.array([each.count for each in scored])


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


def errors_by_position(scored: Sequence[Scored]) -> Floats:
    """(utterances, utterances): the mean absolute gap between a pair's score and the truth."""
    gaps = [
        np.abs(each.scores.windows[0].same - (each.truth[:, None] == each.truth)) for each in scored
    ]
    errors: Floats = np.mean(gaps, axis=0)
    return errors


def heatmap(errors: Floats, title: str) -> bytes:
    """A PNG. The diagonal is left blank, since an utterance is never scored against itself."""
    size = len(errors)
    shown = np.where(np.eye(size, dtype=bool), np.nan, errors)
    figure = Figure((5.6, 4.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shown, cmap="Blues", extent=(0.5, size + 0.5, size + 0.5, 0.5))
    dark = 0.4 * np.nanmin(shown) + 0.6 * np.nanmax(shown)
    for row, column in np.argwhere(~np.isnan(shown)):
        colour = "white" if shown[row, column] > dark else "black"
        text = f"{shown[row, column]:.2f}".removeprefix("0")
        axes.text(column + 1, row + 1, text, color=colour, ha="center", va="center", size=8)
    ticks = range(1, size + 1)
    axes.set(xticks=ticks, yticks=ticks, xlabel="Utterance", ylabel="Utterance")
    axes.set_title(title, parse_math=False)
    figure.colorbar(image, label="Mean error of the pair score")
    file = BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def write_analysis(
    folder: Path,
    name: str,
    valid: Sequence[Scored],
    test: Sequence[Scored],
    encoder: str | None = None,
) -> Path:
    """`encoder` judges the similarity of meaning; by default, the paper's for English.

    Returns the page.
    """
    is_foreign = looks_foreign(row.text for each in valid for row in each.rows)
    judge = encoder or (MULTILINGUAL if is_foreign else PAPER).encoder
    page, picture = folder / f"{name}.md", folder / f"{name}-errors.png"
    correlations = correlation_table(valid, lambda texts: embed_alone(texts, judge))
    write_bytes(picture, heatmap(errors_by_position(test), name))
    text = _PAGE.format(
        counts=markdown_table(count_table(valid, test)),
        correlations=markdown_table(correlations) if correlations else "Too few segments.\n",
        picture=quote(picture.name),
    )
    write_bytes(page, text.encode())
    return page
