"""Accuracy on whole files with their times as annotated, and as other tools would give them."""

from dataclasses import replace
from random import Random

from common import arguments, conversations, show

from whoagain.lab.evaluation import score_all
from whoagain.lab.metrics import Score
from whoagain.text.model import load_model


def retimed(rows, change):
    return [
        row if None in (row.start_s, row.end_s) else replace(row, **change(row, after))
        for row, after in zip(rows, [*rows[1:], rows[-1]], strict=True)
    ]


def main():
    options, random = arguments(__doc__), Random(0)
    changes = {
        "No times": lambda row, _: {"start_s": None, "end_s": None},
        "As annotated": lambda *_: {},
        "Whole seconds": lambda row, _: {"start_s": round(row.start_s), "end_s": round(row.end_s)},
        "Jittered": lambda row, _: {
            "start_s": random.gauss(row.start_s, 0.3),
            "end_s": random.gauss(row.end_s, 0.3),
        },
        "All abut": lambda _, after: {"end_s": after.start_s},
    }
    table = []
    for corpus in options.corpora:
        scored = score_all(conversations(corpus, options), load_model())
        table.append({"Corpus": corpus.name})
        for name, change in changes.items():
            timed = (replace(each, rows=retimed(each.rows, change)) for each in scored)
            total = sum((each.judge(each.decoded(True, True).labels) for each in timed), Score())
            table[-1][name] = f"{total.accuracy:.3f} / {total.change_f1:.3f}"
    show(table)


if __name__ == "__main__":
    main()
