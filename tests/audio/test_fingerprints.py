import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter

from whoagain.audio.fingerprints import highest_nearby

_PAIRS = st.tuples(st.integers(1, 20), st.integers(1, 20))


@given(_PAIRS, _PAIRS)
def test_the_highest_level_nearby_is_scipys(shape, sizes):
    levels = np.random.default_rng(0).random(shape, np.float32)

    assert np.array_equal(highest_nearby(levels, sizes), maximum_filter(levels, sizes))
