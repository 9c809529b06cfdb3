"""`whoagain store`."""

from dataclasses import asdict, replace
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from whoagain.cli import options
from whoagain.cli.console import (
    FAILURE,
    columns,
    confirm_erasure,
    counted,
    emit_json,
    emit_lines,
    open_store,
    progress,
    report,
    when,
)
from whoagain.errors import UsageError
from whoagain.linking.options import LinkOptions

app = Typer(
    help="Look after a store: policy, options, audit log, checks, backups and encoder.",
    no_args_is_help=True,
)


@app.command()
def policy(
    store: options.StoreLocation,
    retention_days: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Erase calls older than this, from now on. 0: never."),
    ] = None,
    lawful_basis: Annotated[
        str | None, Option(metavar="TEXT", help="Why voiceprints may be kept.")
    ] = None,
    hold: Annotated[
        bool | None, Option("--hold/--no-hold", help="A legal hold stops all erasure.")
    ] = None,
    agent_voiceprints: Annotated[
        bool | None, Option(help="Keep a few voiceprints of each agent, to know them by.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before erasing old calls.")] = False,
) -> None:
    """Show the store's policy, or set it. Setting it makes the store if there is none."""
    is_setting = {retention_days, lawful_basis, hold, agent_voiceprints} != {None}
    with open_store(store, create=is_setting) as opened:
        now = opened.policy()
        if retention_days is not None:
            now = replace(now, retention_days=retention_days or None)
        if lawful_basis is not None:
            now = replace(now, lawful_basis=lawful_basis.strip() or None)
        if hold is not None:
            now = replace(now, legal_hold=hold)
        if agent_voiceprints is not None:
            now = replace(now, agent_voiceprints=agent_voiceprints)
        if is_setting:
            if not yes and (old := opened.expiring(now)):
                confirm_erasure(f"{counted(old, 'call')} past the retention period")
            opened.set_policy(now)
        opened.tidy()
    days = now.retention_days
    kept = f"erased {counted(days, 'day')} after the call" if days else "kept for ever"
    emit_lines(
        [
            f"retention: calls and voiceprints are {kept}",
            f"lawful basis: {now.lawful_basis or 'none recorded'}",
            f"legal hold: {'yes, so nothing is erased' if now.legal_hold else 'no'}",
            f"agents' voiceprints: {'kept' if now.agent_voiceprints else 'not kept'}",
        ]
    )


@app.command("options")
def kept_options(
    store: options.StoreLocation,
    reset: Annotated[
        bool, Option("--reset", help="Go back to the defaults, and learn the prompts anew.")
    ] = False,
) -> None:
    """Show the options that the store has kept from `link`, and applies to later calls."""
    from whoagain.store import options as kept
    from whoagain.store.db.audit import log
    from whoagain.store.db.rows import read_settings

    with open_store(store) as opened:
        if reset:
            with opened.database.writing() as db:
                kept.reset(db)
                log(db, opened.actor, "reset")
            opened.relink()
        with opened.database.reading() as db:
            flags = kept.flags(read_settings(db))
        prompts = opened.prompts()
    emit_lines(
        [
            f"options: {' '.join(flags) or 'the defaults'}",
            f"examples of prompts: {len(prompts.learned) + len(prompts.expiring)}",
        ]
    )


@app.command()
def audit(store: options.StoreLocation, as_json: options.Json = False) -> None:
    """Show who did what to the store."""
    with open_store(store) as opened:
        found = opened.audit_log()
    if as_json:
        emit_json([*map(asdict, found)])
        return
    rows = (
        (
            *(each.number, when(each.time), each.actor, each.action),
            ", ".join(f"{key} {value}" for key, value in each.detail.items() if value is not None),
        )
        for each in found
    )
    emit_lines(columns(("number", "time", "by", "action", "detail"), rows))


@app.command()
def check(store: options.StoreLocation) -> None:
    """Look for damage and for an unfinished erasure, and exit with 1 if there is any."""
    from whoagain.store.db.rows import read_settings
    from whoagain.store.maintenance import faults

    with open_store(store) as opened, opened.database.reading() as db:
        found = [f"damaged: {each}" for each in faults(db)]
        if not found and read_settings(db).scrub_due:
            found = [
                "pending: erased data is still in the database's files; "
                "`whoagain store policy` removes it, or says why it cannot"
            ]
    emit_lines(found or ["the store is sound, and no erasure is pending"])
    if found:
        raise Exit(FAILURE)


@app.command()
def backup(
    target: Annotated[
        str, Argument(metavar="FILE|URL", help="A new file, or an empty PostgreSQL database.")
    ],
    store: options.StoreLocation,
) -> None:
    """Copy the store, even while it is in use. The copy is a store, so this also restores one."""
    with open_store(store) as opened:
        calls = opened.back_up(target)
    report(f"copied {counted(calls, 'call')}; a later `forget` does not reach the copy")


@app.command()
def reembed(
    store: options.StoreLocation,
    voice_model: options.VoiceModel = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Go on though some recordings are gone.")
    ] = False,
    mono: options.Mono = "auto",
    agent: options.Agents = None,
    ignore: options.Ignore = None,
    jobs: options.Jobs = None,
) -> None:
    """Make every voiceprint again with another encoder. Names and decisions stay."""
    if voice_model is not None and not voice_model.strip():
        raise UsageError("--voice-model needs a file, or builtin")
    settings = LinkOptions(
        voice_model, ignore=tuple(ignore or ()), jobs=jobs, mono=mono, agents=tuple(agent or ())
    )
    with open_store(store) as opened, progress("calls") as advance:
        lost = opened.reembed(settings, drop_missing, advance)
        report(
            f"the store now uses {opened.voice_model(voice_model).name}"
            + (f"; left with no voiceprint: {counted(lost, 'call')}" if lost else "")
        )
