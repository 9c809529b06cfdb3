"""Our method, from calls to callers."""

from collections.abc import Sequence

from whoagain.callers.grouping import group_voices
from whoagain.callers.hearing import CallerVoice, hear_calls
from whoagain.callers.legs import joined, speaking_legs
from whoagain.callers.options import LinkOptions
from whoagain.callers.recordings import Progress, Skipped
from whoagain.callers.rows import Linking, Voiced, rows_of
from whoagain.callers.verdicts import verdicts
from whoagain.records import Call
from whoagain.signals.voice.encoders import load_voice_model


def link_calls(
    calls: Sequence[Call], options: LinkOptions, progress: Progress | None = None
) -> Linking:
    model = load_voice_model(options.voice_model)
    hearing = hear_calls(calls, options, model, progress)
    outcomes, legs = hearing.outcomes, hearing.legs
    voices = {row: each for row, each in enumerate(outcomes) if isinstance(each, CallerVoice)}
    spoken_in = speaking_legs(legs, {row: each.voiceprint.speech_s for row, each in voices.items()})
    described = [
        each
        if isinstance(each, Skipped)
        else Voiced(each.voiceprint.speech_s, each.channel, each.agent, each.turns)
        for each in outcomes
    ]
    if not spoken_in:
        return Linking(rows_of(calls, described, legs, {}), model.name)

    prints = [voices[row].voiceprint for row in spoken_in]
    context = [joined([calls[row] for row in own]) for own in spoken_in.values()]
    groups, evidence = group_voices(
        prints, model.calibration, options.false_link_rate, () if options.voice_only else context
    )
    found = dict(zip(spoken_in, verdicts(groups, evidence), strict=True))
    return Linking(rows_of(calls, described, legs, found), model.name, [*found], evidence.total)
