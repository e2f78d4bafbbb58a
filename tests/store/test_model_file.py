import datetime
import json
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest

import rankfill
from rankfill import InputError
from tests.contract.support import everywhere, low_rank, standard_fit
from tests.store import kinds


@pytest.fixture
def path(tmp_path):
    standard_fit("robust-bayes").save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def test_a_new_process_gets_the_same_bits(path):
    code = "import sys, numpy, rankfill; print(rankfill.load(sys.argv[1]).predict(*numpy.indices((40, 16))).tolist())"
    printed = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == everywhere(standard_fit("robust-bayes")).tolist()


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_a_saved_model_answers_alike_whatever_becomes_of_the_constants(kind, tmp_path, monkeypatch):
    fit = kinds.fit(kind)
    expected, folding = kinds.answers(fit), kinds.folding_error(fit, kind)
    fit.save(tmp_path / "model.npz")
    assert kinds.folding_error(rankfill.load(tmp_path / "model.npz"), kind) == folding
    for name, module in list(sys.modules.items()):
        if name.startswith(("rankfill.methods", "rankfill.result")):
            for constant, value in list(vars(module).items()):
                if constant.startswith("_") and constant.isupper() and isinstance(value, int | float | np.ndarray):
                    monkeypatch.setattr(module, constant, value / 2 if isinstance(value, float) else value * 2)
    np.testing.assert_equal(kinds.answers(rankfill.load(tmp_path / "model.npz")), expected)


@pytest.mark.parametrize("kind", ["refined", "ordered", "ordered-refined"])
def test_a_file_does_not_hold_the_rows(kind, tmp_path):
    kinds.fit(kind).save(tmp_path / "model.npz")
    assert not kinds.holds_rows(tmp_path / "model.npz", kind)


def test_neither_a_model_nor_a_report_names_the_input(tmp_path):
    pd.DataFrame(low_rank()[0]).add_prefix("c").to_csv(tmp_path / "patients.csv", index=False)
    fit = rankfill.complete(rankfill.read(tmp_path / "patients.csv"))
    fit.save(tmp_path / "model.npz")
    fit.report(tmp_path / "report.html")
    for name in ("model.npz", "report.html"):
        assert b"patients" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    "index",
    [
        ["007", "NA", "=é\0", 7],
        [2**70, -1, 0.5, "x"],
        pd.date_range("2020", periods=4),
        pd.date_range("2020-03-28", periods=4, tz="Europe/Oslo"),
        pd.period_range("2020", periods=4, freq="M"),
        pd.interval_range(0, 4),
        pd.CategoricalIndex(list("dbca")),
        pd.MultiIndex.from_product([["a", "b"], pd.date_range("2020", periods=2)]),
        [datetime.date(2020, 1, 1), uuid.UUID(int=5), b"\xff", ("a", 1)],
    ],
)
def test_labels_of_every_kind_survive(index, tmp_path):
    frame = pd.DataFrame(low_rank(shape=(4, 5))[0], index)
    fit = rankfill.complete(frame, "spectral")
    fit.save(tmp_path / "model.npz")
    for model in (fit, rankfill.load(tmp_path / "model.npz")):
        assert model.positions(frame.index[::-1], 0)[0].tolist() == [3, 2, 1, 0]


def test_a_loaded_model_says_that_it_has_no_data(path):
    fit = rankfill.load(path)
    for call in (fit.filled, fit.outliers, fit.sample):
        with pytest.raises(InputError, match="needs the data"):
            call()


def test_any_damage_is_an_error_or_harmless(path):
    whole, expected = path.read_bytes(), everywhere(standard_fit("robust-bayes"))
    for place in range(0, len(whole), len(whole) // 150):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            rankfill.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            fit = rankfill.load(path)
        except InputError:
            continue
        np.testing.assert_array_equal(everywhere(fit), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(version=3), "newer rankfill"),
        (lambda header, arrays: header.update(format="other"), "not a rankfill model"),
        (lambda header, arrays: header["value"].update(record="Popen"), "damaged"),
        (lambda header, arrays: arrays.update({"observed.cols": arrays["observed.cols"][:1]}), "damaged"),
        (lambda header, arrays: arrays.update({"observed.cols": np.array([print], object)}), "damaged"),
    ],
)
def test_newer_foreign_and_altered_files_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        rankfill.load(path)


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        rankfill.load(tmp_path / "absent.npz")
    with pytest.raises(InputError, match="cannot be written"):
        standard_fit("spectral").save(tmp_path / "absent" / "model.npz")


def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        standard_fit("spectral").save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_model_is_never_saved_over_its_input(tmp_path):
    pd.DataFrame(low_rank()[0]).add_prefix("c").to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="is the input"):
        rankfill.complete(rankfill.read(tmp_path / "table.csv")).save(tmp_path / "table.csv")
