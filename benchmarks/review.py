"""Accuracy on the other lines, once 5% have their true speakers. Text only, count given."""

from collections import Counter
from random import Random

from common import arguments, conversations, show

import whoagain

SHARE = 0.05


def main():
    options, random = arguments(__doc__), Random(0)
    table = []
    for corpus in options.corpora:
        right, asked = Counter(), Counter()
        for talk in conversations(corpus, options):
            texts, count = [row.text for row in talk.utterances], len(talk.speakers)
            truth = {number: row.speaker for number, row in enumerate(talk.utterances, 1)}
            budget = int(SHARE * len(texts))
            choices = {
                "Chosen at random": random.sample(list(truth), budget),
                "Chosen by --review": whoagain.label(texts, speakers=count).to_check(budget),
            }
            for name, numbers in choices.items():
                known = {number: truth[number] for number in numbers}
                rows = whoagain.label(texts, speakers=count, known=known).utterances
                # By name, with no mapping. Only a speaker who was never named may go by another.
                unnamed = set(talk.speakers) - set(known.values())
                alias = unnamed.pop() if len(unnamed) == 1 else None
                for number in truth.keys() - known.keys():
                    said = rows[number - 1].speaker
                    right[name] += truth[number] == (said if said in known.values() else alias)
                    asked[name] += 1
        table.append({"Corpus": corpus.name} | {name: right[name] / asked[name] for name in asked})
    show(table)


if __name__ == "__main__":
    main()
