"""Word accuracy on whole conversations, rewritten as other tools would give them (SYNTHETIC).

Subtitles and segments are cut by length alone, across sentences and speakers, and go through
real files. Their times run at a steady pace, so that they give nothing away. Count given.
"""

import json
import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from common import arguments, conversations, show

import whoagain
from whoagain import Utterance
from whoagain.formats.transcripts.syntax import clock
from whoagain.lab.metrics import is_right, numbered
from whoagain.lab.sampling import misheard

WORD_S = 0.3


def pieces(rows, fewest, most):
    words, random, first = " ".join(row.text for row in rows).split(), Random(0), 0
    while first < len(words):
        after = min(first + random.randint(fewest, most), len(words))
        yield first * WORD_S, after * WORD_S, " ".join(words[first:after])
        first = after


def as_subtitles(rows):
    return "".join(
        f"{number}\n{clock(start, ',')} --> {clock(end, ',')}\n{text}\n\n"
        for number, (start, end, text) in enumerate(pieces(rows, 5, 12), 1)
    )


def as_whisper(rows):
    keys = ("start", "end", "text")
    return json.dumps({"segments": [dict(zip(keys, p, strict=True)) for p in pieces(rows, 15, 60)]})


def bare(rows):
    texts = (" ".join(re.sub(r"[^\w\s']", " ", row.text.lower()).split()) for row in rows)
    return [replace(row, text=text) for row, text in zip(rows, texts, strict=True) if text]


def whole_turns(rows):
    turns = groupby(rows, key=lambda row: row.speaker)
    return [Utterance(" ".join(row.text for row in own), speaker) for speaker, own in turns]


# Each style is a way to rewrite the rows, and a file to put them in or None.
STYLES = {
    "Clean rows": (list, None),
    "Subtitles": (list, as_subtitles),
    "Whisper segments": (list, as_whisper),
    "Whole turns": (whole_turns, None),
    "Bare rows, 15% word errors": (lambda rows: misheard(bare(rows), 0.15, Random(0)), None),
    "Bare subtitles": (bare, as_subtitles),
}


def by_word(rows):
    return numbered(row.speaker for row in rows for _ in row.text.split())


def right_words(talk, rewrite, as_file, path):
    rows = rewrite(talk.utterances)
    source = [row.text for row in rows]
    if as_file:
        path.write_text(as_file(rows))
        source = path
    count = len({row.speaker for row in rows})
    labelled = whoagain.label(source, speakers=count, relabel=True).utterances
    return is_right(*aligned(rows, labelled))


def aligned(rows, labelled):
    """True and found speakers by word. A word that was read as a name or a dash counts as wrong."""
    found = iter([(word, row.speaker) for row in labelled for word in row.text.split()])
    pending, speakers = next(found, None), []
    for word in (word for row in rows for word in row.text.split()):
        matches = pending is not None and word.endswith(pending[0])
        speakers.append(pending[1] if matches else None)
        pending = next(found, None) if matches else pending
    return by_word(rows), numbered(speakers)


def main():
    options, table = arguments(__doc__), []
    with TemporaryDirectory() as folder:
        for corpus in options.corpora:
            talks = conversations(corpus, options)
            table.append({"Corpus": corpus.name, "N": len(talks)})
            for name, style in STYLES.items():
                right = [right_words(talk, *style, Path(folder, "talk")) for talk in talks]
                table[-1][name] = float(np.concatenate(right).mean())
    show(table)


if __name__ == "__main__":
    main()
