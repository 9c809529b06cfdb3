"""Call-backs and context, on real voices in a SIMULATED month of a bus information line.

No public calls come with numbers, times and outcomes. So this shows that the weights are learnt
and added properly, not what they are worth on a real line.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from common import show
from voices import calls_and_speakers, table_arguments

import whoagain
from whoagain import Call, LinkedCall
from whoagain.lab.voice.evaluation import link_figures

MONTH = datetime(2025, 3, 1)
CALLBACK_CHANCE = {False: 0.5, True: 0.05}  # by the success of the call before
HABIT = 0.6  # how often a caller keeps to their own hour, number and request
SWITCHBOARDS = 3


def month_of_calls(calls: Sequence[Call], random: np.random.Generator) -> Iterator[Call]:
    """One caller's. A call-back has the `linked_id` of the call before, as the truth."""

    def habits() -> tuple[float, str, str]:
        number = random.choice([random.integers(SWITCHBOARDS), *random.integers(10**6, size=3)])
        route, stop = random.zipf(1.5) % 40, random.integers(100)
        return random.uniform(6, 22), f"555{number}", f"when is the next r{route} from s{stop}"

    own, before = habits(), None
    for call in calls:
        hour, number, request = (
            usual if random.random() < HABIT else other
            for usual, other in zip(own, habits(), strict=True)
        )
        time = MONTH + timedelta(days=int(random.integers(30)), hours=random.normal(hour, 0.5))
        follows = before if before and random.random() < CALLBACK_CHANCE[before.success] else None
        if follows:
            time = follows.time + timedelta(seconds=60 + random.exponential(120))
            number, request = follows.number, follows.transcript
        before = replace(
            call,
            time=time,
            number=number if random.random() > 0.15 else None,
            success=bool(random.random() < 0.6),
            transcript=request,
            linked_id=follows and follows.id,
        )
        yield before


def callback_figures(
    rows: Sequence[LinkedCall], speaker_of: dict[str, str], true: set[tuple[str, str]]
) -> dict[str, float]:
    """Precision is the paper's: the share of flagged pairs that are one person."""
    flagged = {(row.callback_of, row.call.id) for row in rows if row.callback_of}
    return {
        "call-back precision": float(np.mean([speaker_of[a] == speaker_of[b] for a, b in flagged])),
        "call-back recall": len(flagged & true) / len(true),
    }


def main() -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("--runs", nargs="+", default=["paper", "voice", "context", "shuffled"])
    options = parser.parse_args()
    random = np.random.default_rng(0)
    by_speaker = defaultdict(list)
    for call, speaker in zip(*calls_and_speakers(options), strict=True):
        by_speaker[speaker].append(call)
    speaker_of = {call.id: speaker for speaker, own in by_speaker.items() for call in own}
    calls = [call for own in by_speaker.values() for call in month_of_calls(own, random)]
    true = {(call.linked_id, call.id) for call in calls if call.linked_id}
    calls = [replace(call, linked_id=None) for call in calls]
    others = [calls[place] for place in random.permutation(len(calls))]
    shuffled = [replace(b, id=a.id, path=a.path) for a, b in zip(calls, others, strict=True)]
    results = []
    for run in options.runs:
        rows = whoagain.link(
            shuffled if run == "shuffled" else calls,
            voice_model=options.voice_model,
            voice_only=run == "voice",
            method="paper" if run == "paper" else "default",
        ).calls
        figures = link_figures(rows, [speaker_of[call.id] for call in calls])
        kept = {key: figures[key] for key in ("f1", "precision", "recall", "false_link_rate")}
        callbacks = {} if run == "shuffled" else callback_figures(rows, speaker_of, true)
        results.append({"run": run, **kept, **callbacks})
    show(results)


if __name__ == "__main__":
    main()
