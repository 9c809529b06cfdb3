"""`whoagain identify`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from whoagain.cli import options
from whoagain.cli.console import (
    FAILURE,
    as_json_text,
    counted,
    emit,
    emit_json,
    emit_lines,
    history_lines,
    open_store,
    output_file,
    progress,
    report,
    titled,
    watch_line,
)
from whoagain.errors import UsageError
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE, LinkOptions, channel_number

if TYPE_CHECKING:
    from whoagain.store.identification import Identification

_WORTH_SHOWING = 0.005
_COLUMNS = (
    *("call_id", "path", "answer", "caller", "name", "probability", "maybe_caller", "watch"),
    *("speech_s", "note"),
)


def identify(
    audio: Annotated[
        list[Path],
        Argument(metavar="AUDIO|FOLDER|TABLE...", help="Recordings, folders or call tables."),
    ],
    store: options.StoreLocation,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="A row for each call, as CSV or JSON."),
    ] = None,
    as_json: options.Json = False,
    false_link_rate: Annotated[
        float | None,
        Option(metavar="SHARE", help="Of strangers, how many may pass. Default: the store's."),
    ] = None,
    channel: options.Channel = "auto",
    mono: options.Mono = "auto",
    agent: options.Agents = None,
    ignore: options.Ignore = None,
    voice_model: options.StoreVoiceModel = None,
    turn_folders: options.TurnFolders = False,
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=HEADING", help="As in `link`. Repeatable.")
    ] = None,
    recordings: Annotated[str | None, Option(metavar="PATTERN", help="As in `link`.")] = None,
    date_order: options.DateOrder = None,
    encoding: options.Encoding = None,
    jobs: options.Jobs = None,
) -> None:
    """Say whether each recording's caller is known, new, or unsure. Nothing is stored.

    One recording gets an answer in words. Several get a row each.
    """
    from whoagain.formats.calls import TableOptions
    from whoagain.linking.calls import is_one_call, open_sources
    from whoagain.linking.result import check_csv_name
    from whoagain.runtime import files
    from whoagain.store.exports import plain_identification

    settings = LinkOptions(
        voice_model,
        DEFAULT_FALSE_LINK_RATE if false_link_rate is None else false_link_rate,
        channel_number(channel),
        tuple(ignore or ()),
        jobs=jobs,
        mono=mono,
        agents=tuple(agent or ()),
    )
    columns = dict(options.pairs("--column", column, "path=Recording"))
    table = TableOptions(encoding, date_order, columns, recordings)
    archives = open_sources(audio, table, turn_folders)
    calls = [call for archive in archives for call in archive.calls]
    output = output_file(output)
    with open_store(store) as opened:
        if output is None and len(audio) == 1 and is_one_call(audio[0], turn_folders):
            one = opened.identify_call(calls[0], settings, false_link_rate)
            emit_json(plain_identification(one)) if as_json else emit_lines(_lines(one))
            return
        if output:
            as_json = as_json or output.suffix.lower() == ".json"
            if not as_json:
                check_csv_name(output)
            elif output.suffix.lower() == ".csv":
                raise UsageError(f"with --json the result cannot be saved as {output}")
            inputs = [opened.database.file, *(file for each in archives for file in each.files)]
            inputs += [*settings.ignore, *settings.agents]
            files.refuse_to_overwrite(filter(None, inputs), [output])
            files.check_writable(output)
        with progress("calls") as advance:
            found = opened.identify_calls(calls, settings, false_link_rate, advance)
    text = as_json_text([*map(_plain, found)]) if as_json else _csv(found)
    files.write_text(output, files.TextFile(text)) if output else emit(text)
    _summarise(found)


def _lines(found: "Identification") -> list[str]:
    if found.probability is None:
        return [f"{found.answer}: {found.note}"]
    who = titled(found.caller, found.name) if found.caller else "none of the stored callers"
    rivals = found.runners_up
    if found.answer == "unsure":
        who, rivals = f"may be {titled(rivals[0].caller, rivals[0].name)}", rivals[1:]
    return [
        f"{found.answer}: {who}, probability {found.probability:.3f}, "
        f"from {found.speech_s:.1f} s of speech",
        *([watch_line(found.watch)] if found.watch else []),
        *(
            f"runner-up: {titled(each.caller, each.name)}, probability {each.probability:.3f}"
            + ", on the watch list" * bool(each.watch)
            for each in rivals
            if each.probability >= _WORTH_SHOWING
        ),
        *(["", *history_lines(found.history)] if found.history else []),
    ]


def _plain(found: "Identification") -> dict[str, Any]:
    from whoagain.store.db.rows import public_call
    from whoagain.store.exports import plain_identification

    assert found.call
    call = public_call(found.call)
    is_doubted = found.answer == "unsure" and found.candidates
    return {
        "call_id": call.id,
        "path": call.path and call.path.as_posix(),
        "maybe_caller": found.candidates[0].caller if is_doubted else None,
        **plain_identification(found),
    }


def _csv(found: Sequence["Identification"]) -> str:
    from whoagain.formats.tables import render_csv

    def cells(each: "Identification") -> list[str]:
        row = _plain(each)
        row["probability"] = None if each.probability is None else f"{each.probability:.3f}"
        row["speech_s"] = each.speech_s and f"{each.speech_s:.1f}"
        return [row[key] or "" for key in _COLUMNS]

    return render_csv(_COLUMNS, map(cells, found))


def _summarise(found: Sequence["Identification"]) -> None:
    failed = [each for each in found if each.failed]
    for each in failed:
        report(f"error: {each.call and each.call.path}: {each.note}")
    answers = Counter("not compared" if each.note else each.answer for each in found)
    answers["may be on the watch list"] = sum(bool(each.watch) for each in found)
    parts = ", ".join(f"{count:,} {answer}" for answer, count in answers.items() if count)
    report(f"{counted(len(found), 'call')}: {parts}")
    if failed:
        raise Exit(FAILURE)
