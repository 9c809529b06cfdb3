"""Write the three analyses of one corpus as a page and its picture."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from whoagain.formats.files import write_bytes
from whoagain.lab.analysis.counts import count_table
from whoagain.lab.analysis.positions import errors_by_position, heatmap
from whoagain.lab.analysis.semantics import correlation_table
from whoagain.lab.recipes import PAPER
from whoagain.lab.scored import Scored
from whoagain.lab.tables import markdown_table
from whoagain.lab.text.meaning import embed_alone

_PAGE = """\
## Counting speakers (Table 5)

{counts}
## Speaker relation and similarity of meaning, on validation (Table 6)

{correlations}
## Error by position (Figure 2)

![Mean error of the pair score, by the positions of its utterances]({picture})
"""


def write_analysis(
    folder: Path,
    name: str,
    valid: Sequence[Scored],
    test: Sequence[Scored],
    encoder: str = PAPER.encoder,
) -> Path:
    """`encoder` judges the similarity of meaning. Returns the page."""
    page, picture = folder / f"{name}.md", folder / f"{name}-errors.png"
    correlations = correlation_table(valid, lambda texts: embed_alone(texts, encoder))
    write_bytes(picture, heatmap(errors_by_position(test), name))
    text = _PAGE.format(
        counts=markdown_table(count_table(valid, test)),
        correlations=markdown_table(correlations) if correlations else "Too few segments.\n",
        picture=quote(picture.name),
    )
    write_bytes(page, text.encode())
    return page
