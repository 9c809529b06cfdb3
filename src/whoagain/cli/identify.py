"""`whoagain identify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from whoagain.cli import options
from whoagain.cli.listing import emit_json, emit_lines, history_lines, titled

if TYPE_CHECKING:
    from whoagain.store.identification import Identification

_WORTH_SHOWING = 0.005


def identify(
    audio: Annotated[Path, Argument(metavar="AUDIO", help="One recording.")],
    store: options.StoreLocation,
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
) -> None:
    """Say whether a recording's caller is known, new, or unsure. It is not stored."""
    from whoagain import api
    from whoagain.store.privacy import plain_identification

    found = api.identify(
        audio,
        store=store,
        voice_model=voice_model,
        false_link_rate=false_link_rate,
        channel=channel,
        mono=mono,
        agents=agent or (),
        ignore=ignore or (),
    )
    if as_json:
        emit_json(plain_identification(found))
    else:
        emit_lines(_lines(found))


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
        *(
            f"runner-up: {titled(each.caller, each.name)}, probability {each.probability:.3f}"
            for each in rivals
            if each.probability >= _WORTH_SHOWING
        ),
        *(["", *history_lines(found.history)] if found.history else []),
    ]
