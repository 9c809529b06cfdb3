"""Which side is the caller's. A call maps each side to the number of its voice."""

from whoagain.linking.sides import caller_sides


def test_a_frequent_caller_is_not_taken_for_an_agent():
    regular = [{1: 0, 2: 100 + call % 4} for call in range(20)]
    others = [{1: caller, 2: 100 + caller % 4} for caller in range(1, 21)]

    assert caller_sides(regular + others).sides == [1] * 40


def test_a_caller_who_has_met_every_agent_is_still_the_caller():
    busy = [(10 * agent + n, agent) for agent in range(100, 105) for n in range(6)]
    pairs = [*busy, *((1, agent) for agent in range(100, 106)), (2, 105), (3, 105)]
    calls = [{1 + n % 2: caller, 2 - n % 2: agent} for n, (caller, agent) in enumerate(pairs)]

    assert caller_sides(calls).sides == [1 + n % 2 for n in range(len(calls))]


def test_sides_may_swap_from_call_to_call():
    calls = [{1: n, 2: 100} if n % 4 else {1: 100, 2: n} for n in range(12)]

    found = caller_sides([*calls, {2: 100}, {2: 50}]).sides

    assert found == [1 if n % 4 else 2 for n in range(12)] + [None, 2]


def test_where_the_voices_say_nothing_the_caller_is_on_the_usual_side():
    calls = [{1: 100, 2: caller} for caller in range(6)]

    assert caller_sides([*calls, {1: 50, 2: 51}]).sides == [2] * 7


def test_a_sampled_agent_is_never_the_caller():
    calls = [{1: 100, 2: 1}, {1: 101}, {1: 102, 2: 103}]

    assert caller_sides(calls, known_agents={100, 101, 102, 103}).sides == [2, None, None]
