"""Live identification: how the answer firms up with speech, and how a server bears many calls."""

import argparse
import asyncio
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from time import monotonic, sleep

import httpx
import numpy as np
import soxr
from common import show
from identify import stocked
from prometheus_client.parser import text_string_to_metric_families
from voices import calls_and_speakers, table_arguments, voiceprints
from websockets.asyncio.client import connect

import whoagain
from whoagain import Call
from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ, read_blocks
from whoagain.embedding.models import load_voice_model
from whoagain.formats.calls import calls_in_table
from whoagain.live import UPDATES_S, LiveSpeaker
from whoagain.records import Embedding
from whoagain.store.identification import Identification
from whoagain.store.store import Store

CURVE_S = UPDATES_S[:3]
VERDICTS = ("right", "unsure", "wrong name", "wrongly new")

PACKET_S = 0.02
BYTES_A_SECOND = 2 * TELEPHONE_RATE_HZ
PERIODS = 5


@dataclass(frozen=True)
class Embedded:
    """`whole` is the call as `link` embeds it, and `early` as a live call is at each of CURVE_S."""

    call: Call
    speaker: str
    session: str
    whole: Embedding
    early: list[Embedding | None]


def sound_of(call: Call) -> np.ndarray:
    return np.concatenate([block[0] for block in read_blocks(call.path)])


def embed(options: argparse.Namespace) -> list[Embedded]:
    calls, speakers = calls_and_speakers(options)
    sessions = {call.id: row.cells.get("session") for call, row in calls_in_table(options.table)}
    model, embedded = load_voice_model(options.voice_model), []
    for place, whole in voiceprints(calls, model).items():
        call, speaker, updates = calls[place], LiveSpeaker(SAMPLE_RATE_HZ, model), []
        sound = sound_of(call)
        for at in range(0, len(sound), SAMPLE_RATE_HZ):
            last = at + SAMPLE_RATE_HZ >= len(sound)
            if speaker.speech_s < CURVE_S[-1] and speaker.push(
                sound[at : at + SAMPLE_RATE_HZ], last
            ):
                updates.append(speaker.embedding)
        final = updates[-1] if updates else None
        early = [next((each for each in updates if each.speech_s >= at), final) for at in CURVE_S]
        embedded.append(Embedded(call, speakers[place], sessions[call.id] or call.id, whole, early))
    print(f"{len(embedded)} of {len(calls)} calls have a voice, by {len({*speakers})} speakers")
    return embedded


def folds(embedded: Sequence[Embedded], units: Sequence[Hashable]) -> Iterator[list[int]]:
    """The places of the calls to hold out: of some speakers all, and of others one unit.

    So each call comes once from a stranger, and once from a stored caller if they have more units.
    """
    own = defaultdict[str, dict[Hashable, list[int]]](lambda: defaultdict(list))
    for place, (each, unit) in enumerate(zip(embedded, units, strict=True)):
        own[each.speaker][unit].append(place)
    count = max(Counter(each.speaker for each in embedded).values()) + 1
    held: list[list[int]] = [[] for _ in range(count)]
    for number, its_units in enumerate(own.values()):
        for step, places in enumerate(its_units.values(), 1):
            held[number % count] += places
            if len(its_units) > 1:
                held[(number + step) % count] += places
    return filter(None, held)


def verdict(found: Identification, speaker: str, is_stored: bool, whose: dict[str, str]) -> str:
    """A stored caller stands for whoever made most of their calls."""
    if found.answer == "known":
        voices = Counter(whose[row.call.id] for row in found.history)
        return "right" if voices[speaker] == max(voices.values()) else "wrong name"
    if found.answer == "new":
        return "wrongly new" if is_stored else "right"
    return "unsure"


def judge(embedded: Sequence[Embedded], units: Sequence[Hashable], model: str | None) -> None:
    """The store links its calls by itself, and is never told the true speakers."""
    whose = {each.call.id: each.speaker for each in embedded}
    lengths = [*(f"{seconds} s" for seconds in CURVE_S), "all"]
    tally = {(at, who): Counter[str]() for at in lengths for who in ("stored", "stranger", "both")}
    for held in folds(embedded, units):
        kept = [each for place, each in enumerate(embedded) if place not in held]
        stock, speakers = [(e.call, e.whole) for e in kept], {each.speaker for each in kept}
        with (
            tempfile.TemporaryDirectory() as folder,
            stocked(Path(folder, "callers.db"), stock, model) as store,
        ):
            for each in (embedded[place] for place in held):
                is_stored = each.speaker in speakers
                for at, voice in zip(lengths, [*each.early, each.whole], strict=True):
                    found = store.identify(voice) if voice else Identification("unsure")
                    said = verdict(found, each.speaker, is_stored, whose)
                    for who in ("stored" if is_stored else "stranger", "both"):
                        tally[at, who][said] += 1
    show(
        [
            {"speech": at, "caller": who, "calls": said.total()}
            | {each: said[each] / said.total() for each in VERDICTS}
            for (at, who), said in tally.items()
            if said
        ]
    )


def curve(options: argparse.Namespace) -> None:
    embedded = embed(options)
    print("\nWith the caller's other calls stored\n")
    judge(embedded, [each.call.id for each in embedded], options.voice_model)
    print("\nWith only their other sessions stored\n")
    judge(embedded, [each.session for each in embedded], options.voice_model)


@contextmanager
def serving(store: Path, lines: int) -> Iterator[str]:
    """The address of `whoagain serve`. Calls that finish late overlap with the next."""
    command = [sys.executable, "-m", "whoagain", "serve", "--store", store, "--port", "0"]
    command += ["--max-live-calls", str(3 * lines)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                if address := re.search(r"http://([\d.:]+)", line):
                    yield address[1]
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("the server did not start")
        finally:
            server.terminate()
            print(server.communicate()[1], end="", file=sys.stderr)


def long_call(calls: Sequence[Call], seconds: int) -> bytes:
    """One person's recordings end to end, so they hardly pause: the hardest case."""
    sound = soxr.resample(
        np.concatenate([*map(sound_of, calls)]), SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
    )
    return (
        (np.resize(sound, seconds * TELEPHONE_RATE_HZ).clip(-1, 1) * 32767).astype("<i2").tobytes()
    )


async def play(address: str, pcm: bytes, start: float) -> tuple[float, float]:
    """In packets, by the clock. The answer is how long the first and the last verdict took."""

    async def send() -> None:
        size = round(PACKET_S * BYTES_A_SECOND)
        for at in range(0, len(pcm), size):
            await asyncio.sleep(start + (at + size) / BYTES_A_SECOND - monotonic())
            await line.send(pcm[at : at + size])
        await line.send("end")

    await asyncio.sleep(start - monotonic())
    async with connect(
        f"ws://{address}/v1/live", proxy=None, ping_interval=None, open_timeout=None
    ) as line:
        sending = asyncio.create_task(send())
        answers = [(json.loads(each), monotonic() - start) async for each in line]
        await sending
    first_s = next((at for answer, at in answers if answer["answer"] != "unsure"), np.nan)
    return first_s, answers[-1][1] - len(pcm) / BYTES_A_SECOND


async def metrics(client: httpx.AsyncClient) -> dict[str, float]:
    families = text_string_to_metric_families((await client.get("/metrics")).text)
    return {sample.name: sample.value for family in families for sample in family.samples}


async def outage(store: Path, start: float, options: argparse.Namespace) -> None:
    """A locked store makes every query wait, and one that is gone fails it at once."""

    def take_away() -> None:
        if options.outage == "gone":
            away = store.rename(store.with_name("away.db"))
            sleep(options.outage_s)
            away.rename(store)
            return
        with closing(sqlite3.connect(store, 600, isolation_level=None)) as db:
            db.execute("BEGIN EXCLUSIVE")
            sleep(options.outage_s)

    await asyncio.sleep(start - monotonic())
    await asyncio.to_thread(take_away)


async def hold(
    address: str, store: Path, sounds: Sequence[bytes], options: argparse.Namespace
) -> None:
    """The backlog is the sound that has been spoken, by the clock, but not yet dealt with."""
    lines, call_s = options.calls, options.call_s
    async with httpx.AsyncClient(
        base_url=f"http://{address}", trust_env=False, timeout=None, headers={"Connection": "close"}
    ) as client:
        before, begin = await metrics(client), monotonic()
        # One call ends as another begins, whether or not the server is done with it.
        starts = begin + np.arange(0, call_s + options.hold_s, call_s / lines)
        calls = asyncio.gather(*map(play, cycle([address]), cycle(sounds), starts))
        await asyncio.sleep(call_s)
        samples, most_spooled = [], 0.0
        middle = monotonic() + max(options.hold_s - options.outage_s, 0) / 2
        away = asyncio.create_task(outage(store, middle, options)) if options.outage_s else None
        while monotonic() < begin + call_s + options.hold_s and not calls.done():
            now = await metrics(client)
            spoken_s = np.clip(monotonic() - starts, 0, call_s).sum()
            backlog_s = (spoken_s - now["whoagain_live_audio_seconds_total"]) / lines
            samples.append((monotonic() - begin - call_s, now["whoagain_live_calls"], backlog_s))
            most_spooled = max(most_spooled, now["whoagain_live_spooled"])
            await asyncio.sleep(0.5)
        while not calls.done() or (away and not away.done()):
            most_spooled = max(most_spooled, (await metrics(client))["whoagain_live_spooled"])
            await asyncio.sleep(2)
        first_s, last_s = np.transpose(await calls)
        if away:
            await away
        while (after := await metrics(client))["whoagain_live_spooled"]:
            await asyncio.sleep(0.5)
    with Store(store) as opened:
        stored = sum(row.call.path is None for row in opened.calls())
    show(
        [
            {"from, s": round(period[0, 0]), "calls": round(period[:, 1].mean())}
            | {"mean backlog a call, s": period[:, 2].mean(), "largest": period[:, 2].max()}
            for period in np.array_split(np.array(samples), PERIODS)
            if len(period)
        ]
    )
    cpu_s = after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]
    figures = {
        "calls": len(starts),
        "lost": len(starts) - stored,
        "most spooled": round(most_spooled),
        "CPU s a second of audio": cpu_s / after["whoagain_live_audio_seconds_total"],
        "median s to a verdict": np.nanmedian(first_s),
        "longest s from hang-up to the last": last_s.max(),
        "memory, MiB": round(after["process_resident_memory_bytes"] / 2**20),
    }
    show([figures])


def load(options: argparse.Namespace) -> None:
    """The store has one call of each repeat caller, who then rings with their others."""
    own = defaultdict[str, list[Call]](list)
    for call, speaker in zip(*calls_and_speakers(options), strict=True):
        own[speaker].append(call)
    repeats = [calls for calls in own.values() if len(calls) > 1]
    sounds = [long_call(calls[1:], options.call_s) for calls in repeats]
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "callers.db")
        whoagain.link([calls[0] for calls in repeats], store=store, voice_model=options.voice_model)
        with serving(store, options.calls) as address:
            asyncio.run(hold(address, store, sounds, options))


def main() -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("--calls", type=int, help="Hold this many at once, in place of the curve.")
    parser.add_argument("--call-s", type=int, default=60, help="The length of each.")
    parser.add_argument("--hold-s", type=int, default=180, help="For how long, once all are up.")
    parser.add_argument("--outage-s", type=int, default=0, help="How long the store is away.")
    parser.add_argument("--outage", choices=("locked", "gone"), default="locked")
    options = parser.parse_args()
    (load if options.calls else curve)(options)


if __name__ == "__main__":
    main()
