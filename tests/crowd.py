"""A store of SYNTHETIC embeddings, some of them so blurred that their links are in doubt."""

from datetime import datetime, timedelta

import numpy as np
from signals import tone, write

from whoagain.linking.options import LinkOptions
from whoagain.records import Call, Embedding
from whoagain.store.store import Store

_BUILTIN = LinkOptions("builtin")
_WIDTH = 173  # of the built-in encoder's vectors
_FIRST_DAY = datetime(2026, 3, 2, 8)


def fill(store, calls_each=(5, 4, 3, 3, 2, 2, 1, 1), seed=0):
    """Each recording is a tone of its own, since equal files would count as one call."""
    random = np.random.default_rng(seed)
    calls = []
    for count in calls_each:
        voice, day = random.normal(size=_WIDTH), random.uniform(0, 20)
        for blur in random.choice([0.5, 0.8, 1.2, 2.2], count):
            day += random.exponential(5)
            calls.append((day, voice + random.normal(0, blur, _WIDTH)))
    with Store(store, create=True) as opened:
        stamp = opened.voice_model("builtin").encoder.stamp
        for number, (day, vector) in enumerate(sorted(calls, key=lambda call: call[0]), 1):
            name, length_s = f"call-{number:03}", int(random.integers(8, 20))
            path = write(store.with_name(f"{name}.wav"), tone(length_s, 300 + 10 * number))
            time = _FIRST_DAY + timedelta(days=int(day), minutes=int(600 * (day % 1)))
            vector = (vector / np.linalg.norm(vector)).astype(np.float32)
            opened.add(Call(name, path, time=time), Embedding(vector, stamp, length_s), _BUILTIN)
        opened.relink()
    return store
