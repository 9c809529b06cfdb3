"""A self-contained HTML page: coloured turns, a timeline, and uncertain lines highlighted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

from whoagain.formats.page import templates
from whoagain.formats.transcripts.document import Format
from whoagain.formats.transcripts.plain import DOUBTFUL_CONFIDENCE, is_doubtful, passages, turns
from whoagain.formats.transcripts.syntax import short_clock
from whoagain.records import Transcript, Utterance

_COLOURS = 8  # classes c0 to c7 of the style sheet
_MAX_LANES = 12


def _write(transcripts: Sequence[Transcript]) -> str:
    page = templates("whoagain.formats").get_template("transcript.html")
    return page.render(
        sections=[*map(_section, transcripts)],
        clock=short_clock,
        is_doubtful=is_doubtful,
        passages=passages,
        doubtful_confidence=DOUBTFUL_CONFIDENCE,
    )


def _section(transcript: Transcript) -> dict[str, object]:
    merged = [*turns(transcript)]
    return {
        "transcript": transcript,
        "turns": merged,
        "colours": {name: f"c{n % _COLOURS}" for n, name in enumerate(transcript.speakers)},
        "doubtful": sum(map(is_doubtful, transcript.utterances)),
        **_timeline(merged, transcript.speakers),
    }


def _timeline(merged: list[list[Utterance]], speakers: Sequence[str]) -> dict[str, object]:
    """A lane for each of the main speakers: along time, or along the words if there is none."""
    sizes = [sum(len(row.text.split()) or 1 for row in rows) for rows in merged]
    timed = all(None not in (row.start_s, row.end_s) for rows in merged for row in rows)
    spans = [
        (rows[0].start_s or 0, max(row.end_s or 0 for row in rows)) if timed else (end - size, end)
        for rows, size, end in zip(merged, sizes, accumulate(sizes), strict=True)
    ]
    first = min((start for start, _ in spans), default=0)
    last = max((end for _, end in spans), default=0)
    length = last - first or 1
    bars, words = defaultdict(list), Counter[str]()
    for turn, (start, end) in enumerate(spans):
        if speaker := merged[turn][0].speaker:
            bars[speaker].append((turn, (start - first) / length, (end - start) / length))
            words[speaker] += sizes[turn]
    main = dict(words.most_common(_MAX_LANES))
    return {
        "lanes": [
            {"speaker": name, "bars": bars[name], "share": main[name] / words.total()}
            for name in speakers
            if name in main
        ],
        "ends": (short_clock(first), short_clock(last)) if timed else ("start", "end"),
    }


HTML = Format("html", (".html", ".htm"), write=_write, holds_many=True)
