"""The library is quiet, leaves global state alone, and works beside threads and forks."""

import logging
import multiprocessing
import pickle
import random
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import rankfill
from tests.contract.support import low_rank, quick, standard_fit


def fill(name):
    return rankfill.complete(low_rank()[0], quick(name), threads=2).filled()


def global_state():
    generators = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    logs = logging.root.level, list(logging.root.handlers)
    return generators, logs, list(warnings.filters), np.geterr(), threadpool_info(), threading.active_count()


def test_a_fit_prints_nothing_and_leaves_no_trace(name, capfd):
    standard_fit(name).sample(1)  # imports are done with
    before = global_state()
    fit = rankfill.complete(low_rank()[0], quick(name))
    fit.sample(1), fit.outliers(), fit.top()
    assert global_state() == before
    assert capfd.readouterr() == ("", "")


def test_fits_in_several_threads_at_once_give_the_same_bits(name):
    with ThreadPoolExecutor(3) as pool:
        for filled in pool.map(fill, [name] * 3):
            np.testing.assert_array_equal(filled, standard_fit(name).filled())


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_a_forked_child_can_fit(name):
    expected = standard_fit(name).filled()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fill, [name]).get(timeout=120), expected)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, rankfill; print({'numpy', 'numba', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_every_public_name_resolves():
    assert all(hasattr(rankfill, public) for public in dir(rankfill))
    assert not hasattr(rankfill, "no_such_name")
