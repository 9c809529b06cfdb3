"""Mix channels to one without losing the speech.

The mix is the mean, unless that would cancel or drown a voice. A channel that repeats another
late or in opposite phase is first aligned with it, as in delay-and-sum beamforming (Anguera et
al., 2007), and one that holds loud noise or music is weighed by the inverse of that noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import irfft, rfft
from scipy.ndimage import grey_opening

from whoagain.arrays import Flags, Floats
from whoagain.parameters import MIXING

_FRAME_SAMPLES = 512  # for levels, as in the VAD
_WINDOW_SAMPLES = 4096  # for delay and polarity
_SURROUND_CHANNELS, _CENTRE = (6, 8), 2  # 5.1 and 7.1
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Channels:
    """Two or more channels of a block, as (channels, samples) at 16 kHz."""

    block: Floats

    def mixed(self) -> Floats:
        channels = self.aligned
        if (self._weights < 1).any():
            channels = channels * np.array([self._by_sample(each) for each in self._weights])
        mixed: Floats = channels.mean(axis=0)
        if len(channels) > 2 and mixed.any():  # one voice among many channels would be faint
            mixed *= np.abs(channels).max() / np.abs(mixed).max()
        return mixed

    @cached_property
    def aligned(self) -> Floats:
        lead = self.block[self._lead]
        return np.array(
            [
                own if n == self._lead else self._in_step(own, lead)
                for n, own in enumerate(self.block)
            ]
        )

    @property
    def is_noise(self) -> Flags:
        """(channels, whole frames): where a channel's noise is about as loud as the speech."""
        drowning: Flags = self._weights < MIXING.noise_weight
        return drowning[:, : self.block.shape[1] // _FRAME_SAMPLES]

    def are_copies(self, speech: Flags) -> bool:
        """Whether every channel holds the lead's syllables, whatever else it holds."""
        loud = np.flatnonzero(speech & (self._peaks[self._lead, : len(speech)] > 0))
        frames = _cut(self.aligned, _FRAME_SAMPLES)[:, loud]
        products = np.vecdot(frames, frames[self._lead])
        is_copied = (products > MIXING.copy_gain * products[self._lead]).all(axis=0)
        return bool(is_copied.sum() > MIXING.copy_share * len(loud))

    @cached_property
    def _powers(self) -> Floats:
        powers: Floats = _cut(self.block, _FRAME_SAMPLES).var(axis=-1)
        return powers

    @cached_property
    def _floors(self) -> Floats:
        """The power that a channel keeps up for seconds on end, which speech does not."""
        floors: Floats = grey_opening(self._powers, (1, MIXING.floor_frames))
        return floors

    @cached_property
    def _peaks(self) -> Floats:
        """The powers that stand out as syllables do, and zero elsewhere."""
        is_peak: Flags = self._powers > MIXING.peak_power * self._floors + _TINY
        return self._powers * is_peak

    @cached_property
    def _lead(self) -> int:
        """The channel that most likely has the speech."""
        # Many syllables must count for more than a few loud bangs.
        scores = (self._peaks**MIXING.loudness_exponent).sum(axis=1)
        if len(scores) in _SURROUND_CHANNELS:
            scores[_CENTRE] *= MIXING.centre_preference
        return int((scores if scores.any() else self._powers.sum(axis=1)).argmax())

    @cached_property
    def _weights(self) -> Floats:
        """(channels, frames). One, unless a channel is far noisier than the lead."""
        peaks = self._peaks[self._lead]
        if not peaks.any():
            return np.ones_like(self._powers)
        level, floors = peaks[peaks > 0].mean(), (len(self.block) - 1) * self._floors + _TINY
        harmless = np.maximum(
            MIXING.harmless_power * level, MIXING.noisier_power * self._floors[self._lead]
        )
        # Noise is made faint and no fainter, so a voice that stands out of it is still heard.
        least = np.sqrt(MIXING.residual_power * level / floors)
        weights: Floats = np.maximum(harmless / floors, least).clip(max=1)
        weights[self._lead] = 1
        return weights

    def _in_step(self, own: Floats, lead: Floats) -> Floats:
        """`own` with the delay and the polarity of `lead`, if it is the same sound."""
        weaker, stronger = sorted((own @ own, lead @ lead))
        if weaker <= MIXING.faint_power * stronger:
            return own
        if _coherence(own, lead) < MIXING.in_step_coherence:
            moved = _undelayed(own, lead)
            own = moved if _coherence(moved, lead) > MIXING.delayed_coherence else own
        signs = _polarities(own, lead)
        return own * self._by_sample(signs, _WINDOW_SAMPLES) if (signs < 0).any() else own

    def _by_sample(self, values: Floats, step: int = _FRAME_SAMPLES) -> Floats:
        """Joined by straight lines, since a jump would click."""
        ends = np.pad(values, 1, "edge").astype(np.float32)[:, None]
        lines = ends[:-1] + np.diff(ends, axis=0) * np.arange(step, dtype=np.float32) / step
        smooth: Floats = lines.ravel()[step // 2 :][: self.block.shape[1]]
        return smooth


def _cut(samples: Floats, size: int) -> Floats:
    """(..., pieces, size), with the last piece filled up with zeros."""
    count = max(-(-samples.shape[-1] // size), 1)
    pieces = np.zeros((*samples.shape[:-1], count * size), np.float32)
    pieces[..., : samples.shape[-1]] = samples
    return pieces.reshape(*samples.shape[:-1], count, size)


def _windows(samples: Floats) -> Floats:
    """Less their means: an offset that two channels share says nothing of their sound."""
    windows = _cut(samples, _WINDOW_SAMPLES)
    windows -= windows.mean(axis=1, keepdims=True)
    return windows


def _coherence(own: Floats, lead: Floats) -> float:
    """From 0 for unrelated sounds to 1 for copies, in whichever polarity each window has."""
    a, b = _windows(own), _windows(lead)
    most = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)).sum()
    return float(np.abs(np.vecdot(a, b)).sum() / (most + _TINY))


def _polarities(own: Floats, lead: Floats) -> Floats:
    """For each window, -1 if the difference of two channels has the syllables, not their sum."""
    powers = _cut(np.array([lead + own, lead - own]), _WINDOW_SAMPLES).var(axis=-1)
    floors = grey_opening(powers, (1, MIXING.floor_frames * _FRAME_SAMPLES // _WINDOW_SAMPLES))
    rises = powers - floors  # a hum may be in phase while the voice is not
    is_same, is_opposed = rises > MIXING.clear_power * np.maximum(rises[::-1], floors)
    is_clear = is_same | is_opposed
    if (
        rises[1, is_opposed].sum() <= MIXING.opposed_share * rises.sum()
        or rises[:, is_clear].sum() < MIXING.clear_share * rises.sum()
    ):
        return np.ones(len(is_clear))
    # A pause takes the polarity of the sound around it.
    opposed = np.interp(np.arange(len(is_clear)), is_clear.nonzero()[0], is_opposed[is_clear])
    return np.where(opposed > 0.5, -1.0, 1.0)


def _undelayed(own: Floats, lead: Floats) -> Floats:
    """Moved to the peak of its cross-correlation with `lead`, in either polarity."""
    most = MIXING.max_delay_samples
    a, b = (rfft(_windows(each), _WINDOW_SAMPLES + most) for each in (own, lead))
    strengths = np.abs(irfft(a * b.conj())).sum(axis=0)
    start = int(np.roll(strengths, most)[: 2 * most + 1].argmax())
    return np.pad(own, most)[start : start + len(own)]
