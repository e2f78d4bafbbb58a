"""A fit that is interrupted resumes from its checkpoint, and no other fit does."""

import numpy as np
import pytest

import rankfill
from rankfill import InputError, Observations
from rankfill.data.entries import Entries
from rankfill.execution.digest import digest

QUICK = rankfill.RobustBayes(max_iter=3)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    table = rng.standard_normal((50, 2)) @ rng.standard_normal((2, 30)) + 0.3 * rng.standard_normal((50, 30))
    return np.where(rng.random(table.shape) < 0.6, table, np.nan)


def fit_until(steps, data, method, path):
    """The fit, or None if it is interrupted after so many reports of progress; and the number of reports."""
    reports = []

    def count(*report):
        reports.append(report)
        if len(reports) == steps:
            raise KeyboardInterrupt

    try:
        return rankfill.complete(data, method, progress=count, checkpoint=path), len(reports)
    except KeyboardInterrupt:
        return None, steps


@pytest.mark.parametrize("method", ["robust-bayes", "soft-impute", "dladmc"])
def test_a_resumed_fit_gives_the_same_bits_with_less_work(data, method, tmp_path):
    whole, steps = fit_until(None, data, method, None)
    assert fit_until(steps * 2 // 3, data, method, tmp_path / "state")[0] is None
    resumed, left = fit_until(None, data, method, tmp_path / "state")
    np.testing.assert_array_equal(resumed.filled(), whole.filled())
    assert resumed.n_iter == whole.n_iter
    assert left < steps
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_the_checkpoint_of_another_fit_is_refused_and_kept(data, tmp_path):
    path = tmp_path / "state.npz"
    rankfill.complete(data, QUICK, checkpoint=path)
    before = path.read_bytes()
    for other, options, cause in [
        (data * 2, {"method": QUICK}, "data"),
        (data, {"method": QUICK, "row_features": np.arange(50.0)[:, None]}, "data"),
        (data, {"method": QUICK, "seed": 1}, "settings"),
        (data, {"method": "soft-impute"}, "settings"),
    ]:
        with pytest.raises(InputError, match=f"other {cause}"):
            rankfill.complete(other, checkpoint=path, **options)
    assert path.read_bytes() == before


def test_a_setting_may_be_an_earlier_fit(data, tmp_path):
    starts = [rankfill.complete(data, rankfill.Spectral(rank=rank)) for rank in (1, 2)]
    first, second = (rankfill.DLADMC(refinements=1, start=start) for start in starts)
    rankfill.complete(data, first, checkpoint=tmp_path / "state")
    with pytest.raises(InputError, match="other settings"):
        rankfill.complete(data, second, checkpoint=tmp_path / "state")


def test_other_files_are_never_written_over(data, tmp_path):
    (tmp_path / "notes.txt").write_text("keep me")
    rankfill.complete(data, QUICK).save(tmp_path / "model.npz")
    for name in ("notes.txt", "model.npz"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match="not a checkpoint"):
            rankfill.complete(data, QUICK, checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_place_that_cannot_be_written_is_found_at_once(data, tmp_path):
    with pytest.raises(InputError, match="absent"):
        fit_until(1, data, QUICK, tmp_path / "absent" / "state.npz")


def test_the_digest_ignores_order_and_nothing_else():
    entries = Observations([0, 0, 1], [0, 1, 0], [1.0, 2.0, 3.0]).entries
    others = [
        Entries(entries.cols, entries.rows, entries.values, entries.shape),
        Entries(entries.rows, entries.cols, entries.values[::-1], entries.shape),
        Entries(entries.rows, entries.cols, entries.values, entries.shape, {"censoring": np.int8([0, -1, 0])}),
        entries.take(np.array([0, 1, 2, 2])),
    ]
    assert digest(entries.take(np.array([2, 0, 1]))) == digest(entries)
    assert len({digest(each) for each in [entries, *others]}) == 5
