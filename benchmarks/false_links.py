"""The false links that `link` makes, against the rate asked for, on random draws of calls."""

import numpy as np
from common import show
from voices import calls_and_speakers, table_arguments, voiceprints

from whoagain.embedding.models import load_voice_model
from whoagain.lab.metrics import false_links, numbered, pair_counts
from whoagain.linking.callers import adapted_evidence, linked
from whoagain.linking.verdicts import verdicts

RATES = (0.0005, 0.005, 0.02, 0.05)
DRAWS = {50: 100, 500: 10}


def main() -> None:
    options = table_arguments(__doc__).parse_args()
    model = load_voice_model(options.voice_model)
    calls, speakers = calls_and_speakers(options)
    embeddings = voiceprints(calls, model)
    random = np.random.default_rng(0)
    rows = []
    for size, draws in DRAWS.items():
        false, recall, callers = np.zeros(len(RATES)), np.zeros(len(RATES)), 0
        for _ in range(draws):
            drawn = random.permutation([*embeddings])[:size]
            true = numbered(speakers[place] for place in drawn)
            callers += true.max() + 1
            evidence, _ = adapted_evidence([embeddings[each] for each in drawn], model.calibration)
            for index, rate in enumerate(RATES):
                judged = verdicts(linked(evidence, rate), evidence)
                found = np.array([verdict.group for verdict in judged])
                false[index] += false_links(true, found)
                recall[index] += pair_counts(true, found).recall / draws
        rows += [
            {
                "Calls": len(drawn),
                "Asked": f"{rate:g}",
                "Made": f"{count / callers:.4f}",
                "Recall": found,
            }
            for rate, count, found in zip(RATES, false, recall, strict=True)
        ]
    show(rows)


if __name__ == "__main__":
    main()
