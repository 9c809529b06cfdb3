"""Linking and identifying at scale, on SYNTHETIC voiceprints, beside SciPy and exact search.

`fit` measures the spread of real voices once. `link` and `identify` draw archives from it.
"""

import argparse
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import process_time

import faiss  # noqa: F401  (so that no method is charged for an import)
import numpy as np
from common import show
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from synthetic import Population, calls_with_numbers, long_tail
from threadpoolctl import threadpool_limits

from whoagain.clustering.linkage import runs
from whoagain.embedding.models import SHIPPED_FOLDER, load_voice_model
from whoagain.lab.metrics import false_links, numbered, pair_counts
from whoagain.linking import callers as archive_clustering
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE
from whoagain.linking.verdicts import verdicts
from whoagain.records import Call, Embedding
from whoagain.scoring.calibration import Calibration
from whoagain.scoring.normalisation import Normaliser, stacked
from whoagain.scoring.search import CallerSearch

CALIBRATION = Calibration.load(SHIPPED_FOLDER / "neural.json")
MOST_FOR_ALL_PAIRS = 20_000
COSINES = np.arange(0.5, 0.95, 0.005)
TIMED_EXACT_QUERIES = 50

Row = dict[str, object]


def ours(embeddings: list[Embedding], rate: float, calls: list[Call]):
    found = verdicts(*archive_clustering.cluster_callers(embeddings, CALIBRATION, rate, calls))
    return lambda true: np.array([each.group for each in found])


def scipy_on_cosines(embeddings: list[Embedding], rate: float, calls: list[Call]):
    """At its best: one matrix product in single precision, and the best cut in hindsight."""
    vectors = stacked(embeddings)
    distances = squareform(vectors @ vectors.T, checks=False)
    tree = linkage(np.subtract(1, distances, out=distances), "average")
    cuts = (fcluster(tree, 1 - cosine, "distance") for cosine in COSINES)
    return lambda true: max(cuts, key=lambda groups: pair_counts(true, groups).f1)


# Each does the timed work. What it returns gives the groups, and may peek at the true ones.
METHODS = {
    "ours": ours,
    "scipy": scipy_on_cosines,
}


def peak_gb() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}"


def link_row(options: argparse.Namespace, size: int, method: str) -> Row:
    embeddings, true = Population.load(options.population).archive(
        size, options.seed, options.alike
    )
    calls = calls_with_numbers(true, options.seed) if options.numbers else []
    started = process_time()
    groups_given = METHODS[method](embeddings, options.false_link_rate, calls)
    row = {"Calls": f"{size:,}", "Method": method, "CPU s": f"{process_time() - started:.1f}"}
    row["Peak GB"], groups = peak_gb(), groups_given(true)
    pairs = pair_counts(true, groups)
    scores = {"Precision": pairs.precision, "Recall": pairs.recall, "F1": pairs.f1}
    return {**row, **scores, "False links a caller": false_links(true, groups) / (true.max() + 1)}


def identify_row(options: argparse.Namespace, size: int) -> Row:
    """Half of the queries are new calls by the callers of random stored calls; half, strangers'."""
    population, random = Population.load(options.population), np.random.default_rng(options.seed)
    groups, half = long_tail(size, random), options.queries // 2
    callers = groups.max() + 1
    voices = population.voices(callers + half, random)
    true = np.concatenate([random.choice(groups, half), callers + np.arange(half)])
    embeddings, queries = (population.calls(voices, each, random) for each in (groups, true))
    del voices

    started = process_time()
    search = CallerSearch(
        embeddings, groups, Normaliser.fitted(embeddings, groups, groups), CALIBRATION
    )
    built = process_time()
    found = [search.find(query, options.false_link_rate) for query in queries]
    ours_ms, peak = 1000 * (process_time() - built) / len(queries), peak_gb()

    adapted, best = search.normaliser.applied(queries), np.empty(len(queries), int)
    for run in runs(len(queries), 25):
        log_odds = adapted[run].log_ratios(search.profiles, search.calibration) + search.log_priors
        best[run] = log_odds.argmax(axis=1)
    timed, exact_started = adapted.vectors[:TIMED_EXACT_QUERIES], process_time()
    for vector in timed:  # the least that any exact search must do
        (search.profiles.vectors @ vector).argmax()
    exact_ms = 1000 * (process_time() - exact_started) / len(timed)

    top = np.array([each.matches[0].group for each in found])
    known = np.array([each.answer == "known" for each in found])
    return {
        "Calls": f"{size:,}",
        "Callers": f"{callers:,}",
        "Build, CPU s": f"{built - started:.1f}",
        "Peak GB": peak,
        "Ours, ms": f"{ours_ms:.2f}",
        "Exact, ms": f"{exact_ms:.2f}",
        "Same top answer": np.mean(top == best),
        "Precision": np.sum(known & (top == true)) / max(known.sum(), 1),
        "Recall": np.sum(known & (top == true)) / half,
        "Strangers taken for known": np.mean(known[half:]),
    }


def alone(measure: Callable[..., Row], *arguments: object) -> Row:
    """In a process of its own, on one thread, so that the peak of memory is its own."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, threadpool_limits, (1,)) as pool:
        return pool.submit(measure, *arguments).result()


def fit(options: argparse.Namespace) -> None:
    from voices import calls_and_speakers, voiceprints

    calls, speakers = calls_and_speakers(options)
    embeddings = voiceprints(calls, load_voice_model(options.voice_model))
    true = numbered(speakers[place] for place in embeddings)
    Population.fitted([*embeddings.values()], true).save(options.population)


def link(options: argparse.Namespace) -> None:
    show(
        [
            alone(link_row, options, size, method)
            for size in options.sizes
            for method in options.methods
            if method == "ours" or size <= MOST_FOR_ALL_PAIRS
        ]
    )


def identify(options: argparse.Namespace) -> None:
    show([alone(identify_row, options, size) for size in options.sizes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fit", "link", "identify"])
    parser.add_argument("population", type=Path, help="The .npz file that `fit` writes.")
    parser.add_argument("--table", type=Path, help="For `fit`: calls with a speaker column.")
    parser.add_argument("--split", default="train")
    parser.add_argument("--voice-model")
    parser.add_argument("--sizes", type=int, nargs="+", default=[15_000, 100_000, 1_000_000])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS])
    parser.add_argument("--false-link-rate", type=float, default=DEFAULT_FALSE_LINK_RATE)
    parser.add_argument("--alike", action="store_true", help="For `link`: groups of alike voices.")
    parser.add_argument("--numbers", action="store_true", help="For `link`: phone numbers too.")
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.what == "fit" and not options.table:
        parser.error("fit needs --table")
    {"fit": fit, "link": link, "identify": identify}[options.what](options)


if __name__ == "__main__":
    main()
