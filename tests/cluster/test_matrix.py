"""A matrix on a cluster against the local one."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rankfill import InputError, Observations
from rankfill.cluster import connect
from rankfill.data.entries import COLS, ROWS
from rankfill.execution.dask.attempt import Attempt
from rankfill.execution.dask.bundles import bundle, place
from rankfill.execution.local import LocalMatrix
from rankfill.execution.matrix import PerLine
from rankfill.io.dataset import distribute


@pytest.fixture(scope="module")
def local(ratings):
    return LocalMatrix.of(Observations.from_labels(ratings.user, ratings["item"], ratings.rating).entries)


def weighted_sums(shard, other, scale, own):
    lines = np.repeat(np.arange(len(own)), shard.counts())
    return own + scale * np.bincount(lines, shard.values * other[shard.others], len(own))


@pytest.mark.parametrize("axis", [ROWS, COLS])
def test_map_gives_each_shard_its_own_lines(client, local, axis):
    rng = np.random.default_rng(axis)
    args = rng.random(local.shape[1 - axis]), 2.0, PerLine(rng.random(local.shape[axis]))
    found, expected = (matrix.map(axis, weighted_sums, *args) for matrix in (distribute(local, client), local))
    assert len(found) == len(expected) > 2
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(expected))


def test_split_matches_the_local_split(client, local):
    (rest, held), (local_rest, local_held) = (matrix.split(0.2, 3) for matrix in (distribute(local, client), local))
    np.testing.assert_array_equal(held.values, local_held.values)
    np.testing.assert_array_equal(rest.entries().values, local_rest.entries().values)
    np.testing.assert_array_equal(rest.counts[COLS], local_rest.counts[COLS])


def test_a_derived_matrix_may_have_more_lines(client, local):
    def add_a_row(shard):
        grows = shard.axis == ROWS and shard.stop == shard.shape[ROWS]
        pointers = np.append(shard.pointers, shard.pointers[-1]) if grows else shard.pointers
        return replace(shard, pointers=pointers, shape=(shard.shape[ROWS] + 1, shard.shape[COLS]))

    longer = distribute(local, client).derive(add_a_row)
    assert longer.shape == (901, 300)
    lines = longer.map(ROWS, lambda shard, own: own, PerLine(np.arange(901)))
    np.testing.assert_array_equal(np.concatenate(lines), np.arange(901))


def test_blocks_match_the_local_blocks(client, local):
    def outline(entries, power):
        return entries.shape, entries.rows.tolist(), entries.cols.tolist(), (entries.values**power).tolist()

    edges = [0, 0, 17, 500, 900], [0, 120, 300]
    assert distribute(local, client).map_blocks(edges, outline, 2) == local.map_blocks(edges, outline, 2)


def test_a_shared_argument_reaches_a_worker_once_and_aligned(client, local):
    def address(shard, table):
        import os

        return os.getpid(), table.ctypes.data, table.flags.writeable

    seen = set(distribute(local, client).map(ROWS, address, np.ones((1000, 16), np.float32)))
    assert len(seen) == len({process for process, _, _ in seen}) == 2
    assert all(start % 64 == 0 and writeable for _, start, writeable in seen)


def test_shards_stay_where_they_are_however_large_the_arguments(client, local):
    def received(dask_worker):
        return dask_worker.state.transfer_incoming_count_total

    matrix, before = distribute(local, client), client.run(received)
    for axis in (ROWS, COLS, ROWS):
        matrix.map(axis, lambda shard, table: table[0], np.ones(2_000_000))
    assert client.run(received) == before


def test_a_step_has_one_blas_thread(client, local):
    def blas_threads(shard):
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    def widen():  # threadpoolctl lets only one living thread set the limit
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, 2, "blas")

    client.run(widen)
    assert set().union(*distribute(local, client).map(ROWS, blas_threads)) <= {1}


def test_an_error_in_a_step_is_raised_as_it_is(client, local):
    def fail(shard):
        raise InputError("no good")

    with pytest.raises(InputError, match="no good"):
        distribute(local, client).map(ROWS, fail)


def test_data_can_go_through_the_scheduler(client, local):
    import distributed

    with distributed.Client(client.scheduler.address, direct_to_workers=False, set_as_default=False) as walled:
        np.testing.assert_array_equal(distribute(local, walled).entries().values, local.entries().values)


def test_a_closed_client_is_named_as_the_cause(client, local):
    with connect(client.scheduler.address) as other:
        matrix = distribute(local, other)
    with pytest.raises(InputError, match="client is closed"):
        matrix.entries()


def test_copies_of_a_shared_value_spread_as_a_tree():
    class Recording(Attempt):
        def send(self, values):
            return [("client", worker) for worker, _ in values]

        def submit(self, worker, task, sources):
            return [(sources[0][1], worker)]

    links = Recording(None, None, {}, True).share("value", "abcdefg").values()
    assert " ".join(f"{source}>{target}" for source, target in links) == "client>a client>b a>c a>d b>e b>f c>g"


def test_placement_moves_only_what_balance_needs():
    held = [["a"]] * 4 + [["b"]] * 4
    assert place(held, {"a": 1, "b": 1}) == list("aaaabbbb")
    assert place(held, {"a": 1, "b": 1, "c": 2}) == list("aaccbbcc")
    assert place(held, {"b": 1, "c": 1}) == list("ccccbbbb")


@pytest.mark.parametrize(("shards", "entries", "threads"), [(1, 10, 8), (128, 10**8, 2), (1024, 10**10, 48)])
def test_bundles_cover_every_shard_once(shards, entries, threads):
    runs = bundle(range(shards + 1), entries, threads)
    assert [span for run in runs for span in itertools.pairwise(run)] == list(itertools.pairwise(range(shards + 1)))
    assert len(runs) == shards or len(runs) % threads == 0
