"""`link`, stage by stage: files → speech → less prompts → speakers → roles → callers → rows."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path

from whoagain.audio.decoding import turns_of
from whoagain.audio.fingerprints import Fingerprint
from whoagain.audio.frontend import fingerprint_of
from whoagain.embedding.models import VoiceModel, load_voice_model
from whoagain.errors import InputError
from whoagain.linking.agents import warn_of_agents
from whoagain.linking.callers import cluster_callers
from whoagain.linking.calls import CallFile, distinct, files_of, joined, speaking_legs, whole_calls
from whoagain.linking.estimates import report_estimate
from whoagain.linking.history import History
from whoagain.linking.options import LinkOptions
from whoagain.linking.parties import Parties, PartyFinder
from whoagain.linking.prompts import ScannedBatch
from whoagain.linking.result import Linking, rows_of, unlinked_row
from whoagain.linking.roles import Roles, assign_roles
from whoagain.linking.verdicts import verdicts
from whoagain.parameters import PROMPTS
from whoagain.records import Call, Embedding, Progress, Skipped
from whoagain.runtime.executors import dask_workers, threads

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoundCallers:
    """One of `outcomes` for each row. `legs` has the rows of each whole call, in order of time.

    For a `History` there are new examples of `prompts`, each with its row, and the caller's side
    in the earlier calls that are now `settled`.
    """

    outcomes: list[Roles | Skipped]
    legs: list[list[int]]
    prompts: Sequence[tuple[int, Fingerprint]] = ()
    settled: Mapping[int, int] = field(default_factory=dict)


def link_calls(
    calls: Sequence[Call], options: LinkOptions, progress: Progress | None = None
) -> Linking:
    if options.paper:
        from whoagain.linking.baseline import link_as_the_paper  # seldom needed

        return link_as_the_paper(calls, options, options.paper, progress)
    model = load_voice_model(options.voice_model)
    found = find_callers(calls, options, model, progress)
    rows = [*map(unlinked_row, calls, found.outcomes)]
    callers = {n: each.caller for n, each in enumerate(found.outcomes) if isinstance(each, Roles)}
    spoken_in = speaking_legs(found.legs, {row: each.speech_s for row, each in callers.items()})
    if not spoken_in:
        return Linking(rows_of(rows, found.legs, {}), model.name)

    embeddings = [callers[row].embedding for row in spoken_in]
    context = [joined([calls[row] for row in own]) for own in spoken_in.values()]
    groups, evidence = cluster_callers(
        embeddings,
        model.calibration,
        options.false_link_rate,
        () if options.voice_only else context,
    )
    by_row = dict(zip(spoken_in, verdicts(groups, evidence), strict=True))
    linked = rows_of(rows, found.legs, by_row)
    warn_of_agents(linked, options.is_caller_alone)
    report_estimate(linked, options.false_link_rate, model.name)
    return Linking(linked, model.name, [*by_row], evidence.total)


def find_callers(
    calls: Sequence[Call],
    options: LinkOptions,
    model: VoiceModel,
    progress: Progress | None = None,
    history: History | None = None,
) -> FoundCallers:
    """The caller's `Speaker` in each call. `identify` and a store's ingest stop here."""
    is_local = options.scheduler is None
    if is_local:
        model = model.on(options.device)
    mono = "mixed" if options.agents and options.mono == "auto" else options.mono
    finder = PartyFinder(model, options.device)
    past = history or History()
    known = replace(
        past.prompts, ignored=[*map(fingerprint_of, options.ignore)] or past.prompts.ignored
    )
    agents = _agent_samples(options.agents, PartyFinder(model, model.device))
    by_row = files_of(calls, options.channel)
    files = distinct(by_row)
    step = _stepper(progress, len(files))

    parties: dict[CallFile, Parties | Skipped] = {}
    copies, examples, prompts_s, downmixed = [], [], [], 0
    with threads(options.jobs) if is_local else dask_workers(str(options.scheduler)) as pool:
        for some in _batches(files):
            # Most voiceprints need only a call's opening. The rest is scanned where it is needed.
            opening_s = (
                inf if mono == "mixed" else PROMPTS.opening_share * model.parameters.enough_s
            )
            batch = ScannedBatch.of(some, known, pool, opening_s, step)
            batch = batch.completed(batch.with_less_own_speech(model.parameters.enough_s), pool)
            mixed = mono == "mixed" or (
                mono == "auto" and finder.are_mixed(batch, past.mixed, pool)
            )
            if mixed:
                batch = batch.completed(
                    (f for f, own in batch.readable.items() if own.is_mono), pool
                )
            parties.update(finder.of_batch(batch, mixed, pool, step))
            copies += batch.copies()
            examples += batch.new_examples() if history else []
            prompts_s += batch.prompts_s()
            downmixed += sum(each.is_downmixed for each in batch.readable.values())
    _report(prompts_s, downmixed)

    roles, settled = assign_roles(parties, agents, model.calibration, past)
    outcomes = [each if isinstance(each, Skipped) else roles[each] for each in by_row]
    prompts = [(by_row.index(file), example) for file, example in examples]
    return FoundCallers(outcomes, whole_calls(calls, by_row, copies), prompts, settled)


def _agent_samples(paths: Sequence[Path], finder: PartyFinder) -> Mapping[Embedding, str]:
    """Each agent is named after their file, and its folder too if another has that name."""
    names = {}
    for path in paths:
        if not (files := turns_of(path)):
            raise InputError(path, "the folder holds no recordings of agents")
        names.update({file: file.stem for file in files})
    uses = Counter(name for _, name in {(file.parent, name) for file, name in names.items()})
    return {
        finder.sole_speaker(file).embedding: f"{file.parent.name}/{name}"
        if uses[name] > 1
        else name
        for file, name in names.items()
    }


def _batches(files: Sequence[CallFile]) -> list[Sequence[CallFile]]:
    total, count = len(files), -(-len(files) // PROMPTS.batch_files)
    return [files[n * total // count : (n + 1) * total // count] for n in range(count)]


def _stepper(progress: Progress | None, total: int) -> Callable[[], None]:
    """Each file takes two steps: its scan, and its embeddings."""
    steps = iter(range(1, 2 * total + 1))
    return lambda: progress(next(steps) // 2, total) if progress else None


def _report(prompts_s: Sequence[float], downmixed: int) -> None:
    if downmixed:
        _logger.info("files with the same voices on every channel, read as mono: %s", downmixed)
    if prompts_s:
        _logger.info(
            "calls with prompts or announcements, which are left out: %s (%.0f s each on average)",
            len(prompts_s),
            sum(prompts_s) / len(prompts_s),
        )
