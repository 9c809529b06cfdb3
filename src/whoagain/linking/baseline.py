"""Run the repeat-caller paper's method on the same calls, and give the same rows, as ours."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from whoagain.arrays import Floats, Integers
from whoagain.audio.decoding import channel_of, read_blocks, turns_of
from whoagain.baselines.caller_paper import check_months, link_sessions
from whoagain.baselines.sessions import Session, session_of
from whoagain.baselines.settings import PaperSettings
from whoagain.errors import InputError
from whoagain.linking.calls import CallFile, distinct, files_of, whole_calls
from whoagain.linking.options import LinkOptions
from whoagain.linking.result import LinkedCall, Linking, rows_of, unlinked_row
from whoagain.linking.verdicts import Verdict
from whoagain.records import MIX, Call, Progress, Skipped
from whoagain.runtime.executors import threads

_NAME = "mixtures"
_MAX_BLOCKS = 10  # five minutes of one recording


def link_as_the_paper(
    calls: Sequence[Call], options: LinkOptions, settings: PaperSettings, progress: Progress | None
) -> Linking:
    check_months(calls)
    ignore = [_samples(path, MIX) for path in options.ignore]
    by_row = files_of(calls, options.channel)
    by_file: dict[CallFile | Skipped, Session | Skipped] = {}
    files = distinct(by_row)
    with threads(options.jobs) as pool:
        for file, session in zip(files, pool.map(_session, files), strict=True):
            by_file[file] = session
            if progress:
                progress(len(by_file), len(files))
    found = [each if isinstance(each, Skipped) else by_file[each] for each in by_row]
    sessions = {row: each for row, each in enumerate(found) if isinstance(each, Session)}
    legs = whole_calls(calls, by_row)
    voiced_legs = ([row for row in own if row in sessions] for own in legs)
    heads = [rows[0] for rows in voiced_legs if rows]
    rows = [
        unlinked_row(call, each if isinstance(each, Skipped) else Skipped("no speech"))
        for call, each in zip(calls, found, strict=True)
    ]
    if not heads:
        return Linking(rows_of(rows, legs, {}), _NAME)

    links = link_sessions(
        [sessions[row] for row in heads], [calls[row] for row in heads], settings, ignore
    )
    verdicts = {}
    for row, group, speech_s in zip(heads, links.groups.tolist(), links.speech_s, strict=True):
        if group >= 0:
            verdicts[row], rows[row] = (
                Verdict(group),
                LinkedCall(calls[row], speech_s=float(speech_s)),
            )
    for row in sessions.keys() - heads:
        rows[row] = LinkedCall(calls[row], note="the same call as another row")
    rows = [replace(row, callback_of=None) for row in rows_of(rows, legs, verdicts)]
    for (before, row), follows in zip(pairwise(heads), links.follows[1:], strict=True):
        if follows:
            rows[row] = replace(rows[row], callback_of=calls[before].id)
    scores = None if links.scores is None else partial(_among, links.scores)
    return Linking(tuple(rows), _NAME, heads, scores)


def _session(file: CallFile) -> Session | Skipped:
    try:
        return session_of(_samples(turn, file.channel or MIX) for turn in turns_of(file.path))
    except InputError as error:
        return Skipped(error.cause, failed=True)


def _samples(path: Path, channel: int) -> Floats:
    blocks = islice(read_blocks(path), _MAX_BLOCKS)
    samples: Floats = np.concatenate(
        [np.zeros(0, np.float32), *(channel_of(each, channel, path) for each in blocks)]
    )
    return samples


def _among(scores: Floats, rows: Integers, columns: Integers) -> Floats:
    among: Floats = scores[np.ix_(rows, columns)]
    return among
