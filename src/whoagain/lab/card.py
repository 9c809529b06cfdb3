"""The card that says what a trained model is."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from whoagain.formats.files import write_bytes
from whoagain.lab.corpus import Corpus
from whoagain.lab.metrics import Score
from whoagain.lab.scored import Scored
from whoagain.lab.tables import markdown_table

CARD_FILE = "README.md"

_CARD = """\
# A whoagain text model

It scores whether two utterances of a conversation have one speaker. Use it with
`whoagain label --model`.

Trained from {origin}.

{table}
Figures are for a sample of ten-turn validation segments, with the count of speakers given. The
same data chose the weights, so measure on a test set with `whoagain evaluate`.

The terms of the encoder and of the corpora may apply to these weights, which can retain words of
the training text.
"""


def write_card(
    folder: Path, origin: str, corpora: Sequence[Corpus], valid: Mapping[str, Sequence[Scored]]
) -> None:
    total_weight = sum(corpus.weight for corpus in corpora)
    rows = []
    for corpus in corpora:
        measured = sum(
            (each.judge(each.decoded(True).labels) for each in valid[corpus.name]), Score()
        )
        rows.append(
            {
                "Corpus": corpus.name,
                "Training utterances": f"{sum(len(talk.utterances) for talk in corpus.train):,}",
                "Share": f"{corpus.weight / total_weight:.0%}",
                "Segments": str(measured.conversations),
                "ACC": f"{measured.accuracy:.3f}",
                "ARI": f"{measured.ari:.3f}",
            }
        )
    card = _CARD.format(origin=origin, table=markdown_table(rows))
    write_bytes(folder / CARD_FILE, card.encode())
