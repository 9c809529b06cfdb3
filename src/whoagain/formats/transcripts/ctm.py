"""CTM: `file channel begin duration word [confidence]`. It has no place for a speaker."""

import re
from dataclasses import replace

from whoagain.formats.source import Source
from whoagain.formats.transcripts.document import Document, Format, by_conversation
from whoagain.formats.transcripts.nist import NUMBER, opens_with, records, time_field
from whoagain.formats.transcripts.stm import STM
from whoagain.formats.transcripts.timed_words import TimedWord, WordStream

_RECORD = re.compile(
    rf"\S+\s+\S{{1,2}}\s+(?:{NUMBER}|\*)\s+(?:{NUMBER}|\*)\s+\S+(?:\s+\S+){{0,3}}$"
)


def _parse(source: Source) -> Document:
    files: dict[str, dict[str, list[TimedWord]]] = {}
    in_alternative = False
    for line, fields in records(source.text, 5):
        file, channel, begin, duration, word = (field[0] for field in fields[:5])
        if word.upper() in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            in_alternative = word.upper() == "<ALT>"  # only the first reading is taken
        elif not in_alternative and word != "@":
            timed = TimedWord(word)
            if "*" not in (begin, duration):
                start_s = time_field(line, fields[2])
                timed = TimedWord(word, start_s, round(start_s + time_field(line, fields[3]), 6))
            files.setdefault(file, {}).setdefault(channel, []).append(timed)
    rows = [
        # Where a recording has several channels, each is a party.
        (file, replace(row, speaker=f"Channel_{channel}") if len(channels) > 1 else row)
        for file, channels in files.items()
        for channel, words in channels.items()
        for row in WordStream(words).rows()
    ]
    return Document(by_conversation(rows)[0], None, True, "Speaker_{}".format)


CTM = Format(
    "ctm", (".ctm",), lambda source: opens_with(source.text, _RECORD), _parse, answers_in=STM
)
