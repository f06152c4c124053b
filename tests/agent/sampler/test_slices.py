from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from procprof.agent.sampler import slices
from procprof.agent.sampler.slices import SHORTEST_NS, Slices, unpacked_cells

stays = st.lists(
    st.tuples(
        st.tuples(st.integers(0, 3), st.integers(0, 9)),
        st.integers(1, 40 * SHORTEST_NS),
        st.integers(0, 10**12),
    ),
    max_size=60,
)


@given(stays, st.integers(2, 20), st.integers(5, 100))
def test_totals_stay_exact_and_in_their_time_however_slices_merge(stays, most, most_cells):
    log, now, truth = Slices(), 1_700_000_000_123_456_789, Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slices, "MAX_SLICES", most)
        patch.setattr(slices, "MAX_CELLS", most_cells)
        for key, wall_ns, growth in stays:
            log.add(key, now, wall_ns, (1, wall_ns, 0, 0, growth, 0))
            truth.update({(key, "count"): 1, (key, "wall"): wall_ns, (key, "growth"): growth})
            now += wall_ns
            log.close_before(now)
    found = Counter()
    for _, packed in log.packed():
        cells = dict(unpacked_cells(packed, 1000))
        assert sum(figures[1] for figures in cells.values()) <= log.length_ns
        for key, (count, wall_ns, _, _, growth, _) in cells.items():
            found.update({(key, "count"): count, (key, "wall"): wall_ns, (key, "growth"): growth})
    assert found == truth
    assert len(log.packed()) <= most + 1
