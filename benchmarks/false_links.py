"""The false links that `link` makes, against the rate asked for and against its own estimate.

`--split all` takes every call. `--calls N` pools the counts of random draws of so many.
"""

import numpy as np
from common import show
from voices import calls_and_speakers, table_arguments, voiceprints

from whoagain import LinkedCall
from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import false_links, pair_counts
from whoagain.lab.voice.evaluation import labels
from whoagain.linking.callers import cluster_callers
from whoagain.linking.estimates import Estimate
from whoagain.linking.result import rows_of
from whoagain.linking.verdicts import verdicts

DRAWS = 100


def main() -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.001, 0.005, 0.02, 0.05])
    parser.add_argument("--calls", type=int)
    options = parser.parse_args()
    model = load_voice_model(options.voice_model)
    calls, speakers = calls_and_speakers(options)
    embeddings, random = voiceprints(calls, model), np.random.default_rng(0)
    draws = [
        random.permutation(len(calls))[: options.calls]
        for _ in range(DRAWS if options.calls else 1)
    ]

    def counts(drawn: np.ndarray, rate: float) -> list[float]:
        voiced = {row: embeddings[call] for row, call in enumerate(drawn) if call in embeddings}
        found = verdicts(*cluster_callers([*voiced.values()], model.calibration, rate))
        rows = rows_of(
            [LinkedCall(calls[call], speech_s=0) for call in drawn],
            [[row] for row in range(len(drawn))],
            dict(zip(voiced, found, strict=True)),
        )
        true, groups = labels(rows, [speakers[call] for call in drawn])
        estimate = Estimate.of([rows[row] for row in voiced], rate)
        pairs, false, people = pair_counts(true, groups), false_links(true, groups), true.max() + 1
        joined = len(drawn) - (groups.max() + 1) - false
        return [
            *(pairs.both, pairs.true, pairs.predicted, false, people, joined, len(drawn) - people),
            *(estimate.false_link_rate, estimate.recall, groups.max() + 1 + false),
        ]

    def row(rate: float) -> dict[str, object]:
        means = np.mean([counts(drawn, rate) for drawn in draws], axis=0)
        both, true, predicted, false, people, joined, repeats, own_rate, own_recall, pieces = means
        return {
            "Asked": f"{rate:g}",
            "Made": false / people,
            "Estimated": own_rate,
            "Repeats found": joined / repeats,
            "Estimated recall": own_recall,
            "F1": 2 * both / (true + predicted),
            "Groups a person": pieces / people,
        }

    show([*map(row, options.rates)])


if __name__ == "__main__":
    main()
