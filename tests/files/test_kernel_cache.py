"""Numba's cache never runs old code, and its failure costs only a compilation."""

import errno
import importlib
import sys

import pytest

from rankfill.linalg import cache


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import a kernel afresh, whose constant comes from another file. Gives its result, and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr("rankfill.__path__", [*sys.modules["rankfill"].__path__, str(tmp_path)])
    imports = "from rankfill.constants import STEP\nfrom rankfill.linalg.compiled import kernel\n"
    (tmp_path / "stepping.py").write_text(imports + "@kernel\ndef step(x):\n    return x + STEP\n")

    def run(constant):
        (tmp_path / "constants.py").write_text(f"STEP = {constant}")
        for forget in (cache._stamp.cache_clear, cache._source.cache_clear, importlib.invalidate_caches):
            forget()
        step = importlib.import_module("stepping").step
        found = step(0), bool(step.stats.cache_hits)
        del sys.modules["stepping"], sys.modules["rankfill.constants"], sys.modules["rankfill"].constants
        return found

    return run


def test_a_change_in_an_imported_file_compiles_anew(run):
    assert [run(1), run(1), run(2), run(2)] == [(1, False), (1, True), (2, False), (2, True)]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_an_empty_cache_file_is_replaced(run, tmp_path, ending):
    run(1)
    next(tmp_path.rglob(f"*.{ending}")).write_bytes(b"")
    assert [run(1), run(1)] == [(1, False), (1, True)]


def test_a_full_disk_neither_stops_a_kernel_nor_revives_its_old_code(run, monkeypatch):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(1)
    monkeypatch.setattr(cache._Files, "_save_data", full)
    assert [run(2), run(2)] == [(2, False), (2, False)]
