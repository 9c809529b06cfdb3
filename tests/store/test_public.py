import pytest
from support import CALLS

import whoagain


@pytest.fixture
def path(tmp_path):
    whoagain.link(CALLS, store=tmp_path / "callers.db", voice_model="builtin")
    return tmp_path / "callers.db"


def counts(store):
    return [caller.call_count for caller in store.callers()]


def test_callers_are_named_corrected_exported_and_forgotten(path):
    with whoagain.open_store(path) as store:
        assert counts(store) == [3, 2, 1]
        most, twice, once = store.callers()

        store.name(most.id, "Ann Lee")
        assert store.caller("ann lee").id == most.id

        merged = store.merge(twice.id, once.id)
        assert counts(store) == [3, 3]
        assert store.undo(merged.number).undone
        store.same(twice.calls[0].ref, once.calls[0].ref)
        assert counts(store) == [3, 3]
        store.undo()
        store.different(*(row.ref for row in twice.calls))
        store.split("Ann Lee", most.calls[-1].call.id)
        assert counts(store) == [2, 1, 1, 1, 1]

        assert "vector" not in store.export("Ann Lee")["voiceprints"][0]
        assert "vector" in store.export("Ann Lee", vectors=True)["voiceprints"][0]
        assert store.forget("Ann Lee").calls == 2

        with pytest.raises(LookupError, match="no caller 'Ann Lee'"):
            store.caller("Ann Lee")
        with pytest.raises(whoagain.UsageError, match="as a string, not Caller"):
            store.forget(once)

    with whoagain.open_store(str(path)) as store:
        assert counts(store) == [1, 1, 1, 1]


def test_a_mistyped_path_makes_no_store(tmp_path):
    with pytest.raises(whoagain.InputError):
        whoagain.open_store(tmp_path / "calers.db")

    assert not [*tmp_path.iterdir()]
