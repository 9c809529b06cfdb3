"""Names and roles from the words, given the true speakers under labels such as `Speaker 1`."""

from collections import Counter
from dataclasses import replace

from common import arguments, conversations, show

from whoagain.diarization.labels import ANONYMOUS
from whoagain.diarization.suggestions import suggest
from whoagain.text.mentions import Name

ROLES = {"Agent": "agent", "Caller": "customer"}


def is_right(offered, true):
    """They share a word, and no title tells them apart. A nickname counts as wrong."""
    one, other = Name.of(offered), Name.of(true)
    female = [each.title in ("mrs", "miss", "ms", "lady", "madame") for each in (one, other)]
    clash = one.title and other.title and female[0] != female[1]
    first_names = {each.words[0] for each in (one, other) if len(each.words) > 1}
    is_other = len(first_names) > 1 and not set(one.words) <= set(other.words)
    return bool(set(one.words) & set(other.words)) and not clash and not is_other


def anonymous(talk):
    labels = {name: f"Speaker {number}" for number, name in enumerate(talk.speakers, 1)}
    rows = (replace(row, speaker=labels[row.speaker]) for row in talk.utterances)
    return replace(talk, utterances=tuple(rows))


def counts(talk, labelled, roster):
    """A label's true speaker is the one who has most of its words."""
    words = {label: Counter() for label in labelled.speakers}
    for true, row in zip(talk.utterances, labelled.utterances, strict=True):
        words[row.speaker][true.speaker] += len(row.text.split())
    found = Counter(words=sum(each.total() for each in words.values()), talks=1)
    for each in suggest(labelled, roster):
        ((true, own),) = words[each.speaker].most_common(1)
        if each.kind == "name":
            right = each.name == true if roster else is_right(each.name, true)
            found += Counter(names=1, right=right, named=right * own)
        elif each.name in (*ROLES, "Interviewer", "Guest"):
            found += Counter(roles=1, right_roles=ROLES.get(each.name) == true)
    return found


def main():
    options, table = arguments(__doc__), []
    for corpus in options.corpora:
        talks = conversations(corpus, options)
        has_names = not any(ANONYMOUS.fullmatch(e) or e.islower() for e in talks[0].speakers)
        for listed in (False, True)[: 1 + has_names]:
            each = (counts(talk, anonymous(talk), talk.speakers * listed) for talk in talks)
            total = sum(each, Counter())
            table.append(
                {
                    "Corpus": corpus.name,
                    "Roster": "yes" if listed else "no",
                    "Names right": f"{total['right']} of {total['names']}" if has_names else "",
                    "Words rightly named": total["named"] / total["words"] if has_names else "",
                    "Given two roles": f"{total['roles'] // 2} of {total['talks']}",
                    "Agent and caller right": total["right_roles"] // 2,
                }
            )
    show(table)


if __name__ == "__main__":
    main()
