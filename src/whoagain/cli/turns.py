"""Show a labelled conversation on a terminal."""

from collections.abc import Sequence
from itertools import cycle

from rich.console import Console
from rich.table import Table
from rich.text import Text

from whoagain.cli.console import inert
from whoagain.formats.transcripts.times import short_clock
from whoagain.formats.transcripts.turns import DOUBTFUL_CONFIDENCE, is_doubtful, turns
from whoagain.records import Transcript

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


def show_turns(transcripts: Sequence[Transcript], with_titles: bool) -> None:
    console = Console(highlight=False)
    for transcript in transcripts:
        if with_titles or len(transcripts) > 1:
            console.rule(Text(inert(transcript.id)), style="dim")
        console.print(_turns(transcript))
    if any(is_doubtful(row) for transcript in transcripts for row in transcript.utterances):
        console.print(
            f"\n? marks a turn with confidence under {DOUBTFUL_CONFIDENCE:.0%}.", style="dim"
        )


def _turns(transcript: Transcript) -> Table:
    colours = dict(zip(transcript.speakers, cycle(_COLOURS), strict=False))
    timed = any(row.start_s is not None for row in transcript.utterances)
    table = Table.grid(padding=(0, 1))
    if timed:
        table.add_column(style="dim", justify="right", no_wrap=True)
    table.add_column(no_wrap=True, max_width=26)
    table.add_column(overflow="fold")
    for rows in turns(transcript):
        speaker = rows[0].speaker
        name = Text("") if speaker is None else Text(inert(speaker), f"bold {colours[speaker]}")
        name.append(" ?" if all(map(is_doubtful, rows)) else "  ", "dim")
        words = Text(inert(" ".join(row.text for row in rows)), "" if speaker else "dim italic")
        table.add_row(*([short_clock(rows[0].start_s)] if timed else []), name, words)
    return table
