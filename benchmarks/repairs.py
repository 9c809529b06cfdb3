"""How much of a diarization's error the words repair, on corpora that have times.

The errors are SYNTHETIC: ends of turns are moved, and short turns go to another speaker. The
baseline gives each word to the turn that overlaps it most.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import arguments, conversations, show

from whoagain import Transcript, Utterance
from whoagain.diarization.alignment import word_spans
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.side_inputs import SideInputs
from whoagain.formats.transcripts.nist import render_rttm
from whoagain.lab.metrics import is_right, numbered
from whoagain.lab.recorded import Recorded, recorded_in
from whoagain.text.model import load_model

CONVERSATIONS = 6
UTTERANCES = 200  # from the middle of each conversation
SHIFT_S = 0.3
SHORT_S = 1.0
WRONG_SHARE = 0.3
PAUSE_S = 0.5


def turns_of(recorded):
    """A speaker's words are one turn across short pauses."""
    turns, latest = [], {}
    for speaker, span in zip(recorded.speakers, recorded.spans, strict=True):
        row = Utterance("", str(speaker), *span)
        place = latest.get(row.speaker)
        if place is not None and row.start_s - turns[place].end_s < PAUSE_S:
            turns[place] = replace(turns[place], end_s=max(row.end_s, turns[place].end_s))
        else:
            latest[row.speaker] = len(turns)
            turns.append(Utterance("", row.speaker, row.start_s, row.end_s))
    return turns


def spoiled(turns, random):
    """A turn's end and the next one's start move together."""
    names = sorted({turn.speaker for turn in turns})
    shifts = random.normal(0, SHIFT_S, len(turns) + 1)
    for turn, early, late in zip(turns, shifts, shifts[1:], strict=False):
        speaker = turn.speaker
        if turn.end_s - turn.start_s < SHORT_S and random.random() < WRONG_SHARE:
            speaker = str(random.choice([name for name in names if name != speaker]))
        start_s = max(turn.start_s + early, 0)
        yield Utterance("", speaker, start_s, max(turn.end_s + late, start_s + 0.1))


def by_overlap(turns, spans):
    """A word in a gap goes to the nearest turn, and one within two turns to the longer."""
    starts, ends = np.array([(turn.start_s, turn.end_s) for turn in turns]).T
    overlaps = np.minimum(spans[:, 1:], ends) - np.maximum(spans[:, :1], starts)
    best = (overlaps + 1e-6 * (ends - starts)).argmax(axis=1)
    return numbered(turns[index].speaker for index in best)


def timed_words(corpus, options, folder):
    """From a corpus of utterances with times, or from a folder that dialogues.py made."""
    yield from (found := list(recorded_in(corpus)))
    for talk in [] if found else conversations(corpus, options)[:CONVERSATIONS]:
        rows = [row for row in talk.utterances if None not in (row.start_s, row.end_s)]
        rows = [row for row in rows[len(rows) // 3 :][:UTTERANCES] if row.text.split()]
        if not (said := [(word, row.speaker) for row in rows for word in row.text.split()]):
            continue
        words, speakers = zip(*said, strict=True)
        yield Recorded(folder / "talk", list(words), word_spans(rows), numbered(speakers))


def measure(corpus, options, folder):
    labeller, random = Labeller(load_model()), np.random.default_rng(0)
    right = {(kind, way): [] for kind in ("True", "Spoilt") for way in ("overlap", "ours")}
    for recorded in timed_words(corpus, options, folder):
        file, true = recorded.transcript(), turns_of(recorded)
        for kind, turns in (("True", true), ("Spoilt", list(spoiled(true, random)))):
            (folder / "talk.rttm").write_text(render_rttm([Transcript(tuple(turns), "talk")]))
            result = labeller.label_file(
                file, side_inputs=SideInputs(diarization=folder / "talk.rttm")
            )
            right[kind, "ours"] += recorded.is_right(result.utterances).tolist()
            found = by_overlap(turns, word_spans(file.document.rows))
            right[kind, "overlap"] += is_right(recorded.speakers, found).tolist()
    right = {key: np.array(each) for key, each in right.items()}
    injected = right["True", "overlap"] & ~right["Spoilt", "overlap"]
    return {
        "Corpus": corpus.name,
        "Words": len(injected),
        **{f"{kind}: {way}": float(1 - each.mean()) for (kind, way), each in right.items()},
        "Repaired": float(right["Spoilt", "ours"][injected].mean()),
        "Broken": float(1 - right["True", "ours"][right["True", "overlap"]].mean()),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    with TemporaryDirectory() as folder:
        show([measure(corpus, options, Path(folder)) for corpus in options.corpora])
