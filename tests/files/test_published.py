"""Tables as agencies and instruments publish them, and files that are far larger or smaller than they look."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rankfill
from rankfill.cli import main
from rankfill.io.dataset import wrap
from rankfill.io.features import read_features
from tests.files.test_formats import BANNER, fill

CASES = Path(__file__).parent / "cases"


def written(path, text):
    path.write_bytes(text.encode())
    return path


def test_a_constant_year_passes_through_and_no_constant_is_a_code(tmp_path):
    assert rankfill.read(CASES / "constant_year.csv").passed_through == ("site", "year")
    text = (CASES / "constant_year.csv").read_text().replace("year", "volts")
    assert rankfill.read(written(tmp_path / "in.csv", text)).passed_through == ("site",)


def test_flagged_numbers_are_read_and_their_flags_kept(tmp_path):
    table = rankfill.read(CASES / "flags.tsv").observations.toarray()
    assert (table[1, 0], table[10, 4]) == (800517, 64849)
    before, after = (CASES / "flags.tsv").read_text(), fill(CASES / "flags.tsv", tmp_path / "out.tsv").read_text()
    assert after == before.replace(": ", "7")
    assert pd.read_parquet(fill(CASES / "flags.tsv", tmp_path / "out.parquet"))["2018"][1] == "800517 b"
    assert pd.read_excel(fill(CASES / "flags.tsv", tmp_path / "out.xlsx"), engine="openpyxl").iloc[1, 1] == "800517 b"


def test_a_unit_is_no_flag(tmp_path):
    text = "age,x\n" + "".join(f"{3 * row} d,{row / 7:.2f}\n" for row in range(9))
    assert rankfill.read(written(tmp_path / "in.csv", text)).passed_through == ("age",)


def test_a_station_file_has_sentences_units_and_marks(tmp_path):
    data = rankfill.read(CASES / "station.txt")
    assert list(data.observations.labels[1])[-4:] == ["tmax", "tmin", "rain", "sun"]
    assert data.observations.toarray()[-1, -1] == 64.2
    assert fill(data.path, tmp_path / "out.txt").read_text() == Path(data.path).read_text().replace("---", "7.0")


def test_columns_of_lists_pass_through_and_a_refusal_names_every_column(tmp_path):
    assert len(rankfill.read(CASES / "id_lists.tsv").passed_through) == 5
    with pytest.raises(rankfill.InputError, match=r"--keep 2,3,4,5.*Oxidation site IDs"):
        rankfill.read(written(tmp_path / "in.tsv", (CASES / "id_lists.tsv").read_text().replace(";", "x")))


@pytest.mark.parametrize(
    ("name", "said"), [("zeros_as_gaps", "--missing 0"), ("empty_column", "No gap could be filled")]
)
def test_a_table_that_comes_back_unchanged_is_explained(tmp_path, capsys, name, said):
    with pytest.raises(SystemExit, match="0"):
        main(["complete", str(CASES / f"{name}.csv"), "-o", str(tmp_path / "out.csv")])
    assert said in capsys.readouterr().err


def test_arff_is_filled_in_place(tmp_path):
    assert list(rankfill.read(CASES / "small.arff").observations.labels[1]) == ["a", "b", "c", "d", "class"]
    head = "@relation r\n@attribute 'x y' real\n@attribute c {a, 'it\\'s, z'}\n@DATA\n"
    body = "1.5,a\n?, 'it\\'s, z'\n% a, comment\n\n2, ?\n" + "3.5,a\n4,'it\\'s, z'\n" * 3
    source = written(tmp_path / "in.arff", head + body)
    expected = head + body.replace("?,", "7,").replace("?", "'it\\'s, z'")
    assert fill(source, tmp_path / "out.arff").read_text() == expected
    assert pd.read_csv(fill(source, tmp_path / "out.csv")).loc[1].to_dict() == {"x y": 7, "c": "it's, z"}
    with pytest.raises(rankfill.InputError, match="line 5"):
        rankfill.read(written(source, head + "{0 1.5, 1 a}\n"))


def test_a_stata_file_is_named_as_such():
    with pytest.raises(rankfill.InputError, match=r"Stata.*read_stata"):
        rankfill.read(CASES / "small.dta")


def test_the_hint_for_a_long_table_names_its_ids(tmp_path):
    rng, (chick, time) = np.random.default_rng(0), np.divmod(np.arange(600), 12)
    frame = pd.DataFrame({"weight": 40 + 20 * time + rng.integers(15, size=600), "Time": 2 * time, "Chick": chick})
    frame.to_csv(tmp_path / "in.csv", index=False)
    with pytest.raises(rankfill.InputError, match="--long Time,Chick,weight"):
        rankfill.read(tmp_path / "in.csv")
    assert "from_labels(frame['Time'], frame['Chick'], frame['weight'])" in wrap(frame).notes[-1]


def test_a_cell_may_be_long(tmp_path):
    text = f'note,a,b\n"{"x" * 200_000}",1,\ny,3,4\n'
    assert fill(written(tmp_path / "in.csv", text), tmp_path / "out.csv").read_text() == text.replace(",\n", ",7\n")


@pytest.mark.parametrize("height", [3, 300])
def test_a_long_run_of_empty_lines_is_kept_and_counted(tmp_path, height):
    text = "a,b\n" + "".join(f"{row % 5},{row % 4}\n" for row in range(height)) + "\n" * 5000 + "2,{}\n3,1\n"
    assert fill(written(tmp_path / "in.csv", text.format("")), tmp_path / "out.csv").read_text() == text.format(7)
    with pytest.raises(rankfill.InputError, match=f"line {height + 5002},"):
        rankfill.read(written(tmp_path / "in.csv", text.format("1..2")))


def test_a_vast_matrix_of_one_entry_is_refused_before_it_is_made(tmp_path):
    with pytest.raises(rankfill.InputError, match="from 1 observed"):
        rankfill.read(written(tmp_path / "in.mtx", BANNER.format("real") + "15000 15000 1\n1 1 1.5\n")).gaps()


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64()])
def test_arrows_dates_are_features(kind):
    days = pa.array(np.array(["2020-01-01", "NaT", "2020-01-03"], "M8[D]")).cast(kind)
    for given in (pa.table({"day": days}), pd.DataFrame({"day": pd.array(days, pd.ArrowDtype(kind))})):
        np.testing.assert_allclose(read_features(given, None, 3, "row_features", False).table.ravel(), [-1, 0, 1])
