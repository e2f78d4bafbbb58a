"""The rules again, on matrices that Hypothesis makes up."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import rankfill
from rankfill.methods.registry import METHODS
from tests.contract.support import CONTAINERS, as_array, everywhere, low_rank, quick, rms

CELLS = st.just(np.nan) | st.sampled_from([0.0, 1.0, 2.0]) | st.floats(-1e4, 1e4).map(lambda value: round(value, 3))
TABLES = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=CELLS, fill=st.nothing())
SEEDS = st.integers(0, 2**16)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=15)
@given(table=TABLES, kind=st.sampled_from(sorted(set(CONTAINERS) - {"labels"})))
def test_any_small_matrix_comes_back_whole_and_tame(method, table, kind):
    observed = ~np.isnan(table)
    assume(observed.any())
    fit = rankfill.complete(CONTAINERS[kind](table), quick(method))
    filled = as_array(fit.filled())
    np.testing.assert_array_equal(filled[observed], table[observed])
    left_empty = np.isnan(filled).any(0)
    assert np.count_nonzero(left_empty) == len(fit.summary().left_empty)
    assert not observed[:, left_empty].any()
    assert np.nanmax(np.abs(filled)) <= table.size * np.nanmax(np.abs(table)) + 1e-4


@settings(max_examples=8)
@given(seed=SEEDS, factor=st.sampled_from([1e-12, 1e-3, -7.0, 1e12]), shift=st.sampled_from([0.0, 100.0, -1e6]))
def test_scaling_and_shifting_all_values_does_the_same_to_the_answer(seed, factor, shift):
    table, _ = low_rank(seed)
    moved = everywhere(rankfill.complete(factor * (table + shift))) / factor - shift
    assert rms(moved - everywhere(rankfill.complete(table))) < 0.02


@settings(max_examples=8)
@given(seed=SEEDS, col=st.integers(0, 7), factor=st.sampled_from([1e-9, 1e9]))
def test_one_column_of_a_table_may_change_its_unit(seed, col, factor):
    table = low_rank(seed, shape=(60, 8))[0] * 10.0 ** np.arange(8)
    units = np.where(np.arange(8) == col, factor, 1)
    change = everywhere(rankfill.complete(table * units)) / units - everywhere(rankfill.complete(table))
    assert rms(change / np.nanstd(table, 0)) < 0.01


@settings(max_examples=8)
@given(seed=SEEDS, ends=st.sampled_from([(0, 1), (1, 5), (0, np.inf)]))
def test_fills_stay_on_the_scale_of_the_data(seed, ends):
    table = np.clip(np.round(1.5 * low_rank(seed)[0] + ends[0] + 0.5, 2 * (ends[1] == np.inf)), *ends)
    fit = rankfill.complete(table)
    for values in (everywhere(fit), fit.sample(1)[0]):
        assert ends[0] <= values.min() <= values.max() <= ends[1]


@settings(max_examples=40)
@given(labels=st.lists(st.integers(-(2**63), 2**63 - 1) | st.text(max_size=3) | st.tuples(st.integers()), min_size=1))
def test_any_labels_come_back_as_given_and_in_an_order_of_their_own(labels):
    forward, backward = (
        rankfill.Observations.from_labels(ids, [0] * len(ids), [1.0] * len(ids)) for ids in (labels, labels[::-1])
    )
    assert forward.rows.tolist() == labels
    assert forward.row_labels.values.tolist() == backward.row_labels.values.tolist()
    np.testing.assert_array_equal(forward.row_labels.positions(labels), forward.entries.rows)
