"""Lost and added workers, interrupts, and clusters that cannot be used."""

import _thread
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from distributed import get_worker

from rankfill import InputError, Observations
from rankfill.cluster import Parquet, connect
from rankfill.data.entries import COLS, ROWS
from rankfill.execution.dask import tasks
from rankfill.execution.dask.connection import open_session
from rankfill.execution.dask.parcel import Parcel
from rankfill.execution.local import LocalMatrix
from rankfill.execution.threads import run_all
from rankfill.io.dataset import distribute, open_dataset


@pytest.fixture(scope="module")
def local(ratings):
    return LocalMatrix.of(Observations.from_labels(ratings.user, ratings["item"], ratings.rating).entries)


def values_unless_first(shard, mark):
    """The first task to run this kills its worker."""
    try:
        mark.touch(exist_ok=False)
    except FileExistsError:
        return shard.values
    return os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_worker_killed_in_mid_step_costs_only_time(client, replace_worker, local, ratings, tmp_path):
    ratings.to_parquet(tmp_path / "ratings.parquet")
    sent, read = distribute(local, client), open_dataset(Parquet(tmp_path / "ratings.parquet"), 1, client).matrix
    derived = [matrix.split(0.1, 0)[0] for matrix in (sent, read)]
    expected, before = local.split(0.1, 0)[0], set(client.nthreads())
    found = derived[0].map(ROWS, values_unless_first, tmp_path / "killed")
    assert before - set(client.nthreads())
    np.testing.assert_array_equal(np.concatenate(found), expected.entries().values)
    for matrix, like in zip([*derived, sent, read], [expected, expected, local, local], strict=True):
        for axis in (ROWS, COLS):
            found, wanted = (np.concatenate(each.map(axis, lambda shard: shard.values)) for each in (matrix, like))
            np.testing.assert_array_equal(found, wanted)
    replace_worker()
    assert len(set(read.map(ROWS, lambda shard: os.getpid()))) == 2  # the new worker takes its share


def set_paused(is_paused, dask_worker):
    dask_worker.memory_manager.memory_pause_fraction = 1e-9 if is_paused else 0.8


def test_a_paused_worker_costs_only_time(client, local, monkeypatch, eventually):
    monkeypatch.setattr("rankfill.execution.dask.workers._STALL_SECONDS", 0.2)
    matrix, worker = distribute(local, client), min(client.nthreads())
    assert len(set(matrix.map(ROWS, lambda shard: os.getpid()))) == 2
    client.run(set_paused, True, workers=[worker])
    try:
        eventually(lambda: len(client.cluster.scheduler.running) == 1)
        assert len(set(matrix.map(ROWS, lambda shard: os.getpid()))) == 1
        np.testing.assert_array_equal(matrix.entries().values, local.entries().values)
    finally:
        client.run(set_paused, False, workers=[worker])
    eventually(lambda: len(set(matrix.map(ROWS, lambda shard: os.getpid()))) == 2)


def pause_first(shard, mark):
    """The first task to run this pauses its worker, which still has others to run."""
    with suppress(FileExistsError):
        mark.touch(exist_ok=False)
        set_paused(True, worker := get_worker())
        while worker.status.name != "paused":
            time.sleep(0.01)
    return shard.values


def test_a_worker_that_pauses_in_mid_step_costs_only_time(client, local, monkeypatch, eventually, tmp_path):
    monkeypatch.setattr("rankfill.execution.dask.workers._STALL_SECONDS", 0.2)
    try:
        found = distribute(local, client).map(ROWS, pause_first, tmp_path / "paused")
    finally:
        client.run(set_paused, False)
    np.testing.assert_array_equal(np.concatenate(found), local.entries().values)
    eventually(lambda: len(client.cluster.scheduler.running) == 2)


def test_dask_runs_a_task_elsewhere_if_its_worker_is_gone(client):
    def work(attempt):
        return attempt.gather(attempt.submit("no such worker", Parcel, [7]))

    assert open_session(client).run(work) == [7]


def test_an_adaptive_cluster_grows_from_nothing(local, eventually):
    with connect(workers=1) as client:
        client.cluster.scale(0)
        client.sync(client.cluster._correct_state)
        client.cluster.adapt(minimum=0, maximum=1, interval="200ms")
        assert not client.nthreads()
        matrix = distribute(local, client)
        np.testing.assert_array_equal(matrix.entries().values, local.entries().values)
        matrix.session.release()
        eventually(lambda: not client.nthreads())
        np.testing.assert_array_equal(matrix.entries().values, local.entries().values)


def test_data_is_sent_again_if_its_worker_leaves_as_it_arrives(client, local, monkeypatch):
    async def too_late(parcels, workers, **options):
        monkeypatch.undo()
        raise KeyError(workers[0])  # as the scheduler does when told that a worker it has lost holds the data

    monkeypatch.setattr(client, "scatter", too_late)
    np.testing.assert_array_equal(distribute(local, client).entries().values, local.entries().values)


def test_an_interrupt_stops_running_steps_and_drops_the_shards(client, local, tmp_path, eventually, is_idle):
    def endless(entries):
        (tmp_path / "started").touch()
        while True:
            run_all(time.sleep, [0.01], 1)

    def interrupt():
        eventually((tmp_path / "started").exists)
        _thread.interrupt_main()

    matrix = distribute(local, client)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt) as caught, matrix.released_on_error():
        matrix.map_blocks(([0, 450, 900], [0, 150, 300]), endless)
    eventually(is_idle)
    assert caught.tb is not None  # the traceback, with every future in it, was alive all along
    assert len(matrix.entries()) == local.size


def test_a_matrix_that_is_dropped_frees_the_cluster(client, local, eventually, is_idle):
    rest, _ = distribute(local, client).split(0.1, 0)
    assert not is_idle()
    del rest
    eventually(is_idle)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: sys.modules.update({tasks.__name__: None}), "cannot import rankfill"),
        (lambda: setattr(sys.modules[tasks.__name__], "VERSION", "0.0.1"), r"has rankfill 0\.0\.1"),
    ],
    ids=["missing", "other version"],
)
def test_a_worker_without_this_rankfill_is_named(client, local, spoil, message):
    worker, name, version = min(client.nthreads()), tasks.__name__, tasks.VERSION

    def mend():
        sys.modules[name] = sys.modules["rankfill.execution.dask"].tasks
        sys.modules[name].VERSION = version

    client.run(spoil, workers=[worker])
    try:
        with pytest.raises(InputError, match=f"{worker} {message}.*Install"):
            distribute(local, client)
    finally:
        client.run(mend, workers=[worker])


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_scheduler_is_named(monkeypatch, listens):
    monkeypatch.setattr("rankfill.execution.dask.connection._CONNECT_SECONDS", 0.3)
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        if listens:
            bound.listen()
        address = f"tcp://127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"), connect(address):
            pass


def test_a_worker_is_not_taken_for_a_scheduler(client):
    with pytest.raises(InputError, match="worker, not of a scheduler"), connect(min(client.nthreads())):
        pass


@pytest.mark.parametrize(
    ("options", "message"), [({"workers": 0}, "at least 1"), ({"scheduler": "x", "workers": 1}, "not both")]
)
def test_impossible_clusters_are_refused(options, message):
    with pytest.raises(InputError, match=message), connect(**options):
        pass


def test_a_client_must_be_a_client(local):
    with pytest.raises(InputError, match="must be a blocking"):
        distribute(local, "a scheduler's address")


def test_a_cluster_that_we_start_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in [os.getpid(), *client.run(os.getpid).values()]]
    listening = [found for process in processes for found in process.net_connections() if found.status == "LISTEN"]
    assert {found.laddr.ip for found in listening} == {"127.0.0.1"}
