"""The options of `link` that a store keeps, so that later runs need not repeat them."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, select

from whoagain.audio.decoding import turns_of
from whoagain.audio.fingerprints import Fingerprint
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE, LinkOptions
from whoagain.linking.roles import ALONE
from whoagain.records import MIX, Call
from whoagain.store.db.hashes import keyed_hash
from whoagain.store.db.rows import Settings, batches, mark_changed, read_settings, write_settings
from whoagain.store.db.schema import calls, prompts, storable
from whoagain.store.history import write_ignored
from whoagain.store.relinking import ask_for_whole_link

_CHANNEL_NAMES = {1: "left", 2: "right", MIX: "mix"}
_MONO_OF = {"mixed": "mixed", ALONE: "caller"}
_UNASKED = {"channel": None, "mono": "auto"}

_logger = logging.getLogger(__name__)


def completed(options: LinkOptions, settings: Settings) -> LinkOptions:
    """With the store's own for those that were not given. Its `History` has the ignored sounds."""
    samples = [] if "agents" in options.given else [*map(Path, settings.agents or ())]
    for path in samples:
        if not path.exists():
            _logger.warning("%s: the store's --agent is gone; give it again", path)
    own: dict[str, Any] = {
        "channel": settings.channel,
        "mono": settings.mono or "auto",
        "agents": tuple(path for path in samples if path.exists()),
        "false_link_rate": settings.false_link_rate or DEFAULT_FALSE_LINK_RATE,
        "voice_only": settings.voice_only,
    }
    return replace(options, **{name: v for name, v in own.items() if name not in options.given})


def flags(settings: Settings, unless: frozenset[str] = frozenset()) -> list[str]:
    """The store's own options, as they would be typed."""
    rate, channel = settings.false_link_rate, settings.channel
    typed = {
        "channel": channel is not None and [f"--channel {_CHANNEL_NAMES.get(channel, channel)}"],
        "mono": settings.mono not in (None, "auto") and [f"--mono {settings.mono}"],
        "agents": [f"--agent {path}" for path in settings.agents or ()],
        "ignore": [f"--ignore {name}" for name in settings.ignore or ()],
        "false_link_rate": rate not in (None, DEFAULT_FALSE_LINK_RATE)
        and [f"--false-link-rate {rate:g}"],
        "voice_only": settings.voice_only and ["--voice-only"],
    }
    return [storable(f) for name, own in typed.items() if own and name not in unless for f in own]


def keep_reading(db: Connection, options: LinkOptions, ignored: list[Fingerprint]) -> None:
    """Those that say how recordings are read, as far as they were given."""
    values = {
        "channel": options.channel,
        "mono": options.mono,
        "agents": [str(path.absolute()) for path in options.agents],
        "ignore": [path.name for path in options.ignore],
    }
    write_settings(db, **{name: v for name, v in values.items() if name in options.given})
    if options.ignore:
        write_ignored(db, ignored)


def keep_linking(db: Connection, options: LinkOptions) -> None:
    """Those that apply to all stored calls. `options` are `completed`."""
    before = read_settings(db)
    if (before.false_link_rate, before.voice_only) == (options.false_link_rate, options.voice_only):
        return
    if before.false_link_rate:
        _logger.warning(
            "the store was linked with --false-link-rate %g%s; all of it is now linked anew, with "
            "this run's options",
            before.false_link_rate,
            " --voice-only" * before.voice_only,
        )
    mark_changed(db, false_link_rate=options.false_link_rate, voice_only=options.voice_only)
    ask_for_whole_link(db)


def reset(db: Connection) -> None:
    """The learned prompts go too, as a wrong one could be removed in no other way."""
    write_settings(db, channel=None, mono=None, agents=None, ignore=None)
    db.execute(delete(prompts))
    keep_linking(db, LinkOptions())


class Reading:
    """How one run reads recordings. It is stored with each call, to compare later runs with."""

    def __init__(self, options: LinkOptions, settings: Settings) -> None:
        self._given = options.given
        self.options = completed(options, settings)
        sounds = [path.name for path in options.ignore] or settings.ignore or []
        samples = [file.name for path in self.options.agents for file in turns_of(path)]
        self._asked = {"channel": self.options.channel, "mono": self.options.mono} | {
            name: keyed_hash(settings.secret, sorted(files))
            for name, files in (("ignore", sounds), ("agents", samples))
            if files
        }

    def of(self, call: Call) -> str:
        return json.dumps(self._for(call))

    def outdated(self, db: Connection, stored: Mapping[int, Call]) -> set[int]:
        """Those of the rows that the options given to this run would read differently."""
        query = select(*calls.c["id", "read_with", "heard_channel", "layout", "guessed"])
        rows = (r for ids in batches(stored) for r in db.execute(query.where(calls.c.id.in_(ids))))
        return {row.id for row in rows if self._differs(row, stored[row.id])}

    def _differs(self, row: Row[Any], call: Call) -> bool:
        now = self._for(call)
        # Version 1 does not say how it read a call, so only the result can show a difference.
        then = json.loads(row.read_with) if row.read_with else now | _UNASKED
        given = self._given | ({"channel"} if call.channel else set())
        changed = {name for name in given if then.get(name) != now.get(name)}
        if (
            row.heard_channel is not None
            and row.heard_channel == now["channel"]
            and not row.guessed
        ):
            changed.discard("channel")
        if row.heard_channel or _MONO_OF.get(row.layout) == now["mono"]:
            changed.discard("mono")
        return bool(changed)

    def _for(self, call: Call) -> dict[str, object]:
        return {**self._asked, **({"channel": call.channel} if call.channel else {})}
