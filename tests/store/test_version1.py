"""Files that release 0.1 wrote. Users have such files, so these are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rankfill
from tests.store import kinds

STORED = Path(__file__).with_name("version1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_labelled_models_give_their_predictions(name):
    fit, expected = rankfill.load(STORED / f"{name}.npz"), EXPECTED[name]
    cells = expected["rows"], expected["cols"]
    np.testing.assert_allclose(fit.predict(*cells), expected["predicted"], rtol=1e-6)
    np.testing.assert_allclose(fit.interval(*cells), expected["interval"], rtol=1e-6)
    assert fit.top(cells[0][0], 1).cols.tolist() == expected["top"]
    new_row = fit.fold_in(dict(expected["new_row"]))
    if name != "table":  # whose new rows get today's row view, and are judged by their errors below
        np.testing.assert_allclose(new_row.predict(0, cells[1]), expected["folded"], rtol=1e-3)


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_every_kind_of_model_answers_as_it_did_also_once_saved_again(kind, tmp_path):
    migrated = rankfill.load(STORED / f"{kind}.npz")
    migrated.save(tmp_path / "again.npz")
    with np.load(STORED / "answers.npz") as expected:
        for model in (migrated, rankfill.load(tmp_path / "again.npz")):
            for name, found in kinds.answers(model).items():
                np.testing.assert_allclose(found, expected[f"{kind}.{name}"], rtol=1e-9, atol=1e-12)
            assert kinds.folding_error(model, kind) <= 1.05 * expected[f"{kind}.folding"] + 1e-6


@pytest.mark.parametrize("kind", ["refined", "ordered-refined"])
def test_saving_again_drops_the_rows(kind, tmp_path):
    rankfill.load(STORED / f"{kind}.npz").save(tmp_path / "again.npz")
    assert kinds.holds_rows(STORED / f"{kind}.npz", kind)
    assert not kinds.holds_rows(tmp_path / "again.npz", kind)


def test_saving_again_drops_the_path(tmp_path):
    rankfill.load(STORED / "from-file.npz").save(tmp_path / "again.npz")
    assert b"patients" in (STORED / "from-file.npz").read_bytes()
    assert b"patients" not in (tmp_path / "again.npz").read_bytes()


def test_a_checkpoint_is_refused_as_another_versions_and_kept(tmp_path):
    path = Path(shutil.copy(STORED / "checkpoint.npz", tmp_path))
    with pytest.raises(rankfill.InputError, match=r"other .*rankfill version"):
        rankfill.complete(kinds.tables("factors")[1], rankfill.RobustBayes(max_iter=2), checkpoint=path)
    assert path.read_bytes() == (STORED / "checkpoint.npz").read_bytes()
