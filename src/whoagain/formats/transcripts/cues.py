"""Find the timed cues of an SRT or WebVTT file.

Subtitle libraries rewrite what they read and drop cues with loose times, so cues are located
here and left where they are.
"""

import re
from dataclasses import dataclass

from whoagain.formats.transcripts.document import MalformedError
from whoagain.formats.transcripts.lines import Line, first_lines, split_lines
from whoagain.formats.transcripts.times import seconds

_TIME = r"(?:\d{1,4}:){0,2}\d{1,6}(?:[.,]\d{1,9})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(?:\s.*)?")
_BROKEN_TIMING = re.compile(r"\s*-?\d+:[\d:.,]+\s*-+>.*")
_CUT_OFF_TIMING = re.compile(r"\d+(?::[\d:.,]*(?: -{0,2})?)?")
_VTT_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_LINES_TO_SNIFF = 30


@dataclass(frozen=True, slots=True)
class Cue:
    start_s: float
    end_s: float
    lines: tuple[Line, ...]


def has_cues(text: str) -> bool:
    lines = first_lines(text)[:_LINES_TO_SNIFF]
    return any(":" in line.text and _TIMING.fullmatch(line.text) for line in lines)


def find_cues(text: str, *, has_cue_ids: bool) -> list[Cue]:
    """`has_cue_ids`: any text may stand above a cue's times, as in WebVTT, not only a counter."""
    blocks: list[tuple[re.Match[str], list[Line]]] = []
    for line in split_lines(text):
        if timing := _TIMING.fullmatch(line.text):
            if blocks:
                _drop_identifier(blocks[-1][1], has_cue_ids)
            blocks.append((timing, []))
        elif _BROKEN_TIMING.fullmatch(line.text):
            raise MalformedError(f"line {line.number}: a cue's times are damaged or cut off")
        elif blocks:
            blocks[-1][1].append(line)
    if not blocks:
        raise MalformedError("it holds no subtitle cues")
    _check_ending(blocks[-1][1])
    return [
        Cue(seconds(timing[1]) or 0.0, seconds(timing[2]) or 0.0, _payload(lines, has_cue_ids))
        for timing, lines in blocks
    ]


def _drop_identifier(lines: list[Line], has_cue_ids: bool) -> None:
    """The last line before a cue's times may be its counter or id, not the last cue's text."""
    if len(lines) > 1 and lines[-1].text.strip():
        after_gap = not lines[-2].text.strip()
        if lines[-1].text.strip().isdigit() or (has_cue_ids and after_gap):
            lines.pop()


def _check_ending(lines: list[Line]) -> None:
    if not lines:
        raise MalformedError("truncated: it ends in a cue's times")
    gaps = [index for index, line in enumerate(lines) if not line.text]
    tail = lines[gaps[-1] + 1 :] if gaps and gaps[-1] > 0 else []
    if tail and all(_CUT_OFF_TIMING.fullmatch(line.text.strip()) for line in tail):
        raise MalformedError(f"truncated: the cue at line {tail[0].number} is cut off")


def _payload(lines: list[Line], has_blocks: bool) -> tuple[Line, ...]:
    kept, after_gap = [], False
    for line in lines:
        if has_blocks and after_gap and _VTT_BLOCK.match(line.text):
            break
        after_gap = not line.text.strip()
        if not after_gap:
            kept.append(line)
    return tuple(kept)
