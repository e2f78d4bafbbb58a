"""One cluster of real worker processes for all the tests here."""

import gc
import time

import dask
import numpy as np
import pandas as pd
import pytest

from rankfill.cluster import connect


@pytest.fixture(scope="session")
def running():
    with connect(workers=2) as client:
        yield client


@pytest.fixture
def replace_worker(running):
    def wait_for_two():
        try:
            running.wait_for_workers(2, timeout=20)
        except TimeoutError:  # now and then Dask's nanny fails to restart a killed worker
            running.cluster.scale(len(running.cluster.worker_spec) + 1)
            running.wait_for_workers(2, timeout=60)

    return wait_for_two


@pytest.fixture
def client(running, replace_worker):
    replace_worker()
    yield running
    assert dask.config.get("scheduler", None) is None  # Dask's own settings are left alone


@pytest.fixture
def eventually():
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            gc.collect()
            time.sleep(0.05)

    return wait_until


@pytest.fixture
def is_idle(client):
    """Whether the scheduler knows no task, and no worker holds or runs one."""

    def idle():
        busy = client.run(lambda dask_worker: len(dask_worker.data) + len(dask_worker.active_keys))
        return not client.cluster.scheduler.tasks and not any(busy.values())

    return idle


@pytest.fixture(scope="session")
def ratings():
    """Rank 2 with noise, in long form with text and number labels. It makes four shards a side."""
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((900, 2)), rng.standard_normal((300, 2))
    rows, cols = rng.integers(900, size=66_000), rng.integers(300, size=66_000)
    values = (left[rows] * right[cols]).sum(1) + 0.3 * rng.standard_normal(len(rows))
    return pd.DataFrame({"user": [f"u{row}" for row in rows], "item": 7 * cols - 50, "rating": values})
