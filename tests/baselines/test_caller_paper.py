from datetime import datetime

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm
from support import CALLS

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks
from whoagain.baselines.caller_paper import (
    MAX_CALLS_A_MONTH,
    Session,
    cluster_voice,
    clusters_of,
    link_sessions,
)
from whoagain.baselines.gmm import fit, likelihoods, mutual_deviations, voice_of
from whoagain.baselines.sessions import MAX_FRAMES, session_of, varied_and_ordinary, without_sounds
from whoagain.baselines.settings import PaperSettings
from whoagain.errors import UsageError
from whoagain.records import Call

DEFAULTS = PaperSettings()


def sound(seconds, *pitches_hz):
    """Sines over faint noise; with no pitch, a quiet line."""
    times_s = np.arange(round(seconds * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    noise = np.random.default_rng(len(times_s)).normal(0, 0.001, len(times_s))
    return noise + sum(0.1 * np.sin(2 * np.pi * pitch * times_s) for pitch in pitches_hz)


def bursts(*chords):
    return np.hstack([np.hstack([sound(0.15, *chord), sound(0.12)]) for chord in chords])


def synthetic(speakers):
    """A session for each speaker number, from that speaker's own cloud of cepstra."""
    random = np.random.default_rng(0)
    centres = random.normal(0, 8, (max(speakers) + 1, 24))
    return [Session((random.normal(centres[s], 8, (200, 24)).astype("f"),)) for s in speakers]


def calls_in(months):
    return [
        Call(f"call{place:04}", None, time=month and datetime(2024, month, 1))
        for place, month in enumerate(months)
    ]


def partition(labels):
    return {frozenset(np.flatnonzero(np.equal(labels, label))) for label in labels}


@pytest.fixture(scope="module")
def recordings():
    return [np.hstack(list(read_blocks(path)))[0] for path in sorted(CALLS.iterdir())]


@pytest.fixture(scope="module")
def spoken(recordings):
    return [session_of([samples]) for samples in recordings]


def test_a_lone_recording_is_cut_at_pauses_and_edge_silence_is_trimmed():
    samples = np.hstack([sound(2), sound(1, 300), sound(2), sound(0.5, 300), sound(1)])

    def lengths(recordings):
        return [len(turn) for turn in session_of(iter(recordings)).turns]

    assert lengths([samples]) == pytest.approx([140, 90], abs=4)
    assert lengths([samples, sound(1)]) == pytest.approx([390], abs=4)


def test_a_long_call_is_thinned_but_keeps_its_duration():
    session = session_of([np.tile(np.hstack([sound(0.7, 300), sound(0.3)]), 35)])

    assert len(session.cepstra) <= MAX_FRAMES
    assert session.speech_s == pytest.approx(35, abs=0.3)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(500), np.zeros(16_000), sound(1)])
def test_silence_has_no_caller(samples):
    links = link_sessions([session_of([samples])], calls_in([None]), DEFAULTS)

    assert (links.groups.tolist(), links.speech_s.tolist()) == ([-1], [0])


def test_a_mixture_scores_as_the_density_that_it_was_drawn_from():
    random = np.random.default_rng(0)
    means = np.array([[-9.0, 0], [9, 4]])
    frames = random.normal(means[random.integers(2, size=8000)], 2)
    truth = logsumexp(norm.logpdf(frames[:, None], means, 2).sum(axis=2), axis=1, b=0.5)

    assert fit(frames, 2).log_likelihoods(frames).mean() == pytest.approx(truth.mean(), abs=0.01)


def test_scoring_in_blocks_equals_scoring_one_pair_at_a_time():
    calls = [session.cepstra for session in synthetic(range(3))]
    models = [fit(frames, 16) for frames in calls] * 40
    expected = [[model.log_likelihoods(frames).mean() for model in models] for frames in calls]

    np.testing.assert_allclose(likelihoods(calls, models), expected, rtol=1e-5)


def test_an_archive_without_tones_loses_nothing(spoken):
    assert [s.speech_s for s in without_sounds(spoken)] == [s.speech_s for s in spoken]


def test_keypad_turns_are_removed_and_spoken_ones_stay(recordings, spoken):
    keys = [bursts((697, 1209), (852, 1477)), bursts((941, 1336)), bursts((770, 1336), (697, 1209))]
    sessions = [*spoken, session_of([keys[0], recordings[0]]), session_of(keys[1:])]

    links = link_sessions(sessions, calls_in([None] * len(sessions)), DEFAULTS)

    assert links.speech_s[-2] == session_of([recordings[0], sound(1)]).speech_s
    assert sessions[-1].turns
    assert (links.groups >= 0).tolist() == [True] * 7 + [False]


def test_another_sound_is_removed_only_given_an_example(spoken):
    chord = (250, 2100, 3100)
    sessions = [*spoken, session_of([bursts(chord, chord)])]

    assert without_sounds(sessions)[-1].turns
    cleaned = without_sounds(sessions, [bursts(*[chord] * 5)])
    assert [s.speech_s for s in cleaned] == [*(s.speech_s for s in spoken), 0]


def test_the_background_is_varied_and_leaves_out_the_odd_call():
    speakers = [*range(20)] * 2
    sessions = synthetic(speakers)
    odd = Session((sessions[0].turns[0] * 5,))

    chosen = varied_and_ordinary([odd, *sessions])

    assert odd not in chosen
    assert len({speakers[sessions.index(session)] for session in chosen}) == 10


def test_compatibility_must_be_mutual():
    table = 100 * np.eye(30)
    table[0, 1] = table[1, 0] = table[2, 0] = 1

    compatible = np.triu(mutual_deviations(table) > 4, 1)

    assert np.argwhere(compatible).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("linkage", "expected"), [("single", [[0, 1, 2, 3, 4, 5]]), ("half", [[0, 1, 2, 3, 4], [5]])]
)
def test_half_linkage_refuses_a_call_that_hangs_by_one_link(linkage, expected):
    scores = np.zeros((6, 6))
    scores[:4, :4] = 9
    scores[4, :2], scores[5, 4] = 6, 5

    found = clusters_of(np.maximum(scores, scores.T), linkage)

    assert [members.tolist() for members in found] == expected


def test_a_month_is_grouped_by_speaker_in_any_order():
    speakers = [0, 0, *range(1, 12), *range(1, 12)]
    sessions, calls = synthetic(speakers), calls_in([None] * len(speakers))

    links = link_sessions(sessions, calls, DEFAULTS)
    backwards = link_sessions(sessions[::-1], calls[::-1], DEFAULTS)
    named = link_sessions(sessions, calls, PaperSettings(background=("call0005", "call0006")))

    assert partition(links.groups) == partition(named.groups) == partition(speakers)
    assert np.flatnonzero(links.follows).tolist() == [1]
    assert np.array_equal(links.scores, backwards.scores[::-1, ::-1])
    assert np.array_equal(links.scores, links.scores.T)
    assert not np.allclose(links.scores, named.scores)


def test_only_clusters_of_three_are_joined_across_months():
    month = [*range(16)] * 3 + [16, 16]

    links = link_sessions(synthetic(month * 2), calls_in([1] * 50 + [2] * 50), DEFAULTS)

    assert partition(links.groups) == partition([*month, *month[:-2], 17, 17])
    assert links.scores is None


def test_canonical_members_leave_a_stray_call_out_of_the_model():
    *sessions, probe = synthetic([0, 0, 0, 1, 1])
    voices = {place: voice_of(s.cepstra, s.cepstra) for place, s in enumerate(sessions)}

    def likelihood_of_stray(share):
        voice = cluster_voice(range(4), sessions, voices, probe.cepstra, share)
        return voice.model.log_likelihoods(probe.cepstra).mean()

    assert likelihood_of_stray(0.5) < likelihood_of_stray(None) - 5


@pytest.mark.parametrize("months", [[None], [None] * 4, [1, 1, 2, None]])
def test_too_few_calls_give_one_warning(months, caplog):
    links = link_sessions(synthetic([0] * len(months)), calls_in(months), DEFAULTS)

    assert links.groups.tolist() == list(range(len(months)))
    assert ["four deviations" in message for message in caplog.messages] == [True]


def test_too_many_calls_in_a_month_are_refused():
    calls = calls_in([3] * (MAX_CALLS_A_MONTH + 1))

    with pytest.raises(UsageError, match="3,001 are in 2024-03"):
        link_sessions(synthetic([0]) * len(calls), calls, DEFAULTS)


@pytest.mark.parametrize(("name", "cause"), [("nobody", "not among"), ("call0001", "silence")])
def test_an_unusable_background_call_is_named(name, cause):
    sessions = [*synthetic([0]), Session(())]

    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        link_sessions(sessions, calls_in([1, 1]), PaperSettings(background=(name,)))


@pytest.mark.parametrize("options", [{"linkage": "full"}, {"canonical": 0}, {"canonical": 1.5}])
def test_senseless_settings_are_refused(options):
    with pytest.raises(UsageError):
        PaperSettings(**options)
