"""One HTML page that needs nothing else: coloured turns, a timeline, and doubtful lines marked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate

from whoagain.formats.page import render_page
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.plain import DOUBTFUL_CONFIDENCE, is_doubtful, turns
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.records import Transcript, Utterance

_COLOURS = 8  # classes c0 to c7 of the style sheet
_MAX_LANES = 12


def _write(transcripts: Sequence[Transcript]) -> str:
    title = transcripts[0].id if len(transcripts) == 1 else "Conversations"
    body = "\n".join(line for each in enumerate(transcripts) for line in _section(*each))
    return render_page(title, body, styled_by=__package__)


def _section(number: int, transcript: Transcript) -> Iterator[str]:
    colours = {name: f"c{index % _COLOURS}" for index, name in enumerate(transcript.speakers)}
    merged = {f"t{number}-{index}": rows for index, rows in enumerate(turns(transcript))}
    yield f"<section>\n<h1>{escape(transcript.id)}</h1>"
    yield from _timeline(merged, colours)
    if doubtful := sum(map(is_doubtful, transcript.utterances)):
        yield (
            f'<p class="note">Speakers are estimated from the words. <mark>Marked</mark> lines '
            f"({doubtful:,} of {len(transcript.utterances):,}) have a confidence under "
            f"{DOUBTFUL_CONFIDENCE:.0%}.</p>"
        )
    for anchor, rows in merged.items():
        speaker = rows[0].speaker
        yield (
            f'<div class="turn {colours[speaker] if speaker else "sound"}" id="{anchor}">'
            f"<time>{short_clock(rows[0].start_s)}</time><b>{escape(speaker or '')}</b>"
            f'<p dir="auto">{" ".join(map(_line, rows))}</p></div>'
        )
    yield "</section>"


def _line(row: Utterance) -> str:
    tag = "mark" if is_doubtful(row) else "span"
    title = "" if row.confidence is None else f' title="Confidence {row.confidence:.0%}"'
    return f"<{tag}{title}>{escape(row.text)}</{tag}>"


def _timeline(merged: dict[str, list[Utterance]], colours: dict[str, str]) -> Iterator[str]:
    """A lane for each of the main speakers: along time, or along the words if there is none."""
    sizes = [sum(len(row.text.split()) or 1 for row in rows) for rows in merged.values()]
    timed = all(None not in (row.start_s, row.end_s) for rows in merged.values() for row in rows)
    spans = [
        (rows[0].start_s or 0, max(row.end_s or 0 for row in rows)) if timed else (end - size, end)
        for rows, size, end in zip(merged.values(), sizes, accumulate(sizes), strict=True)
    ]
    first = min((start for start, _ in spans), default=0)
    last = max((end for _, end in spans), default=0)
    bars: dict[str, list[str]] = {name: [] for name in colours}
    words: Counter[str] = Counter()
    for (anchor, rows), size, (start, end) in zip(merged.items(), sizes, spans, strict=True):
        if speaker := rows[0].speaker:
            left, width = (each / (last - first or 1) for each in (start - first, end - start))
            style = f"left:{left:.3%};width:{width:.3%}"
            bars[speaker].append(f'<a href="#{anchor}" style="{style}" tabindex="-1"></a>')
            words[speaker] += size
    main = dict(words.most_common(_MAX_LANES))
    yield '<figure aria-label="Who speaks when">'
    for speaker in filter(main.__contains__, colours):
        yield (
            f'<div class="lane {colours[speaker]}"><b>{escape(speaker)}</b>'
            f"<div>{''.join(bars[speaker])}</div>"
            f"<small>{main[speaker] / words.total():.0%}</small></div>"
        )
    ends = (short_clock(first), short_clock(last)) if timed else ("start", "end")
    yield "<figcaption><span>{}</span><span>{}</span></figcaption>\n</figure>".format(*ends)


HTML = Format("html", (".html", ".htm"), write=_write, holds_many=True)
