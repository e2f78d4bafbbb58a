"""Workbooks, Parquet and matrix files, checked with the libraries that users would open them with."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io, sparse

import rankfill
from rankfill.data.columns import TypedColumn
from rankfill.io.container import Changes

MATRIX = np.array([[1.5, 20, 0], [np.nan, 50, 3], [2.5, np.nan, 8], [4, 30, 1]])
FILLED = np.nan_to_num(MATRIX, nan=7)
BANNER = "%%MatrixMarket matrix coordinate {} general\n"
ODS = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("table", "office"))


def fill(source, target, **options):
    data = rankfill.read(source, **options)
    rows, cols = data.gaps()
    data.rebuild(Changes(rows, cols, np.full(len(rows), 7.0), np.full(len(rows), np.nan))).write(target)
    return target


def stored():
    return sparse.coo_array((MATRIX[~np.isnan(MATRIX)], np.nonzero(~np.isnan(MATRIX))))


def frame():
    return pd.DataFrame(MATRIX, columns=list("abc"))


WRITERS = {
    "csv": lambda path: frame().to_csv(path, index=False),
    "xlsx": lambda path: frame().to_excel(path, index=False),
    "parquet": lambda path: frame().to_parquet(path),
    "npy": lambda path: np.save(path, MATRIX),
    "npz": lambda path: sparse.save_npz(path, stored().tocsr()),
    "mtx": lambda path: io.mmwrite(path, stored()),
}
READERS = {
    "csv": lambda path: pd.read_csv(path, header=None).tail(4).to_numpy(float),
    "xlsx": lambda path: pd.read_excel(path, header=None, engine="openpyxl").tail(4).to_numpy(float),
    "parquet": lambda path: pd.read_parquet(path).to_numpy(),
    "npy": np.load,
    "npz": lambda path: sparse.load_npz(path).toarray(),
    "mtx": lambda path: io.mmread(path, spmatrix=False).toarray(),
}


@pytest.mark.parametrize("source", WRITERS)
@pytest.mark.parametrize("target", READERS)
def test_any_format_to_any_other(tmp_path, source, target):
    WRITERS[source](tmp_path / f"in.{source}")
    np.testing.assert_array_equal(READERS[target](fill(tmp_path / f"in.{source}", tmp_path / f"out.{target}")), FILLED)


def replace_in_zip(path, member, *pairs):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in pairs:
        assert old in parts[member]
        parts[member] = parts[member].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.title, book.active["A1"] = "Notes", "Read me"
    sheet = book.create_sheet("Data")
    sheet.append(["name", "day", "a", "b", "c"])
    for day, (name, row) in enumerate(zip(["=1+1", "007", "NA", "x"], MATRIX, strict=True), 1):
        sheet.append([name, datetime.date(2024, 1, day), *(None if np.isnan(cell) else cell for cell in row)])
        sheet.cell(day + 1, 1).data_type = "s"
    sheet["D4"], sheet["D5"], sheet["C2"].number_format = "=C4/0", "=C5/0", "0.00"
    book.save(tmp_path / "book.xlsx")
    replace_in_zip(
        tmp_path / "book.xlsx",
        "xl/worksheets/sheet2.xml",
        (b'"D4"><f>C4/0</f>', b'"D4" t="e"><f t="shared" ref="D4:D5" si="0">C4/0</f><v>#DIV/0!</v>'),
        (b"<f>C5/0</f>", b'<f t="shared" si="0"/><v>30</v>'),
        *((empty, b"") for empty in (b"<v></v>", b"<v />", b"<v/>") if empty in sheet_xml(tmp_path / "book.xlsx")),
    )
    return tmp_path / "book.xlsx"


def sheet_xml(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("xl/worksheets/sheet2.xml")


def test_a_workbook_keeps_everything_but_its_gaps(book, tmp_path):
    result = openpyxl.load_workbook(fill(book, tmp_path / "out.xlsx"))
    sheet = result["Data"]
    assert result["Notes"]["A1"].value == "Read me"
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:3]] == [("=1+1", "s"), ("007", "s")]
    assert sheet["B2"].value == datetime.datetime(2024, 1, 1)
    assert [cell.coordinate for row in sheet for cell in row if cell.fill.fill_type] == ["C3"]
    assert (sheet["C3"].number_format, sheet["C3"].value, sheet["D4"].value) == ("0.00", 7, "=C4/0")


@pytest.mark.parametrize("setting", [b"", b'fullCalcOnLoad="0"'])
def test_formulas_are_calculated_again_from_the_fills(book, tmp_path, setting):
    replace_in_zip(book, "xl/workbook.xml", (b'fullCalcOnLoad="1"', setting))
    with zipfile.ZipFile(fill(book, tmp_path / "out.xlsx")) as archive:
        assert re.findall(rb'fullCalcOnLoad="(.)"', archive.read("xl/workbook.xml")) == [b"1"]


def test_a_formula_with_no_result_is_no_gap(tmp_path):
    frame().assign(sum=[f"=A{row}+B{row}" for row in range(2, 6)]).to_excel(tmp_path / "in.xlsx", index=False)
    sheet = openpyxl.load_workbook(fill(tmp_path / "in.xlsx", tmp_path / "out.xlsx")).active
    assert [cell.value for cell in sheet[3]] == [7, 50, 3, "=A3+B3"]


def test_dense_matrix_market_stays_dense(tmp_path):
    io.mmwrite(tmp_path / "in.mtx", MATRIX)
    np.testing.assert_array_equal(io.mmread(fill(tmp_path / "in.mtx", tmp_path / "out.mtx"), spmatrix=False), FILLED)


def test_a_sheet_is_chosen_by_name_or_position(book):
    assert rankfill.read(book, sheet="data").observations.shape == rankfill.read(book, sheet=2).observations.shape
    with pytest.raises(rankfill.InputError, match='"Notes", "Data"'):
        rankfill.read(book, sheet="Results")


def test_text_stays_text_in_a_new_workbook(tmp_path):
    (tmp_path / "in.csv").write_text("name,a,b\n=1+1,1.5,<10\n007,,20\n#N/A,3,40\nbell\a,2,10\n")
    sheet = openpyxl.load_workbook(fill(tmp_path / "in.csv", tmp_path / "out.xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:4]] == [("=1+1", "s"), ("007", "s"), ("#N/A", "s")]
    assert [cell.value for cell in sheet[2][1:] + sheet[3][1:]] == [1.5, "<10", 7, 20]
    assert sheet["B3"].fill.fill_type == "solid"


def test_ods_comes_back_as_xlsx(tmp_path):
    def cell(value):
        number = "" if np.isnan(value) else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in MATRIX)
    with zipfile.ZipFile(tmp_path / "in.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f'<document {ODS}><table:table table:name="One">{rows}</table:table></document>'
        )
    np.testing.assert_array_equal(READERS["xlsx"](fill(tmp_path / "in.ods", tmp_path / "out.xlsx")), FILLED)
    with pytest.raises(rankfill.InputError, match="read but not written"):
        fill(tmp_path / "in.ods", tmp_path / "out.ods")


def test_parquet_keeps_its_index_and_types(tmp_path):
    columns = {
        "small": np.array([1.5, np.nan, 2], np.float32),
        "count": pd.array([None, 4, 9], "Int64"),
        "huge": pd.array([2**60 + 1, 2**60 + 3, None], "Int64"),
        "kind": pd.Categorical(["x", "y", "x"]),
        "code": ["1", "2", "5"],
    }
    before = pd.DataFrame(columns, pd.Index([30, 10, 20], name="key"))
    before.to_parquet(tmp_path / "in.parquet")
    after = pd.read_parquet(fill(tmp_path / "in.parquet", tmp_path / "out.parquet"))
    pd.testing.assert_frame_equal(after, before.astype({"count": float}).fillna({"small": 7, "count": 7, "huge": 7}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BANNER.format("real") + "3 3 3\n1 1 1\n2 2 2\n", "disagrees with the header"),
        (BANNER.format("real") + "3 3 1\n1 1 1\n2 2 2\n", "disagrees with the header"),
        (BANNER.format("real") + "3 3 1\n1 1 1,5\n", "line 3"),
        (BANNER.format("integer") + "3 3 1\n1 1 1.5\n", "header says integer"),
        (BANNER.format("real") + "3 3 1\n4 1 1\n", "out of bounds"),
        (BANNER.format("real") + "3 3 0\n", "no values"),
        (BANNER.format("pattern") + "3 3 1\n1 1\n", "no values"),
        (BANNER.format("real") + "1000000000000 3 1\n1 1 1\n", "past the limit"),
        ("%%MatrixMarket matrix array real general\n1000000 1000000\n1\n", "past the limit"),
    ],
)
def test_bad_matrix_market(tmp_path, content, message):
    (tmp_path / "bad.mtx").write_text(content)
    with pytest.raises(rankfill.InputError, match=message):
        rankfill.read(tmp_path / "bad.mtx")


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "npy", "npz"])
def test_a_truncated_file_is_named(tmp_path, ending):
    path = tmp_path / f"in.{ending}"
    WRITERS[ending](path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(rankfill.InputError, match="cut short"):
        rankfill.read(path)


def test_the_input_is_never_written_over(tmp_path):
    WRITERS["csv"](tmp_path / "in.csv")
    with pytest.raises(rankfill.InputError, match="never written over"):
        fill(tmp_path / "in.csv", tmp_path / "in.csv")


@pytest.mark.parametrize("source", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("target", ["csv", "xlsx", "parquet"])
def test_any_levels_come_back_as_themselves(tmp_path, monkeypatch, source, target):
    levels = ("Low", "Mid", "R&D <high>")

    def parse_levels(texts):
        codes = pd.Index(levels).get_indexer(texts.to_pylist())
        return TypedColumn(codes, "levels", levels=levels) if codes.min() >= 0 else None

    monkeypatch.setattr("rankfill.io.typed.parse_booleans", parse_levels)
    given = frame().assign(grade=["Low", None, "R&D <high>", "Mid"])
    getattr(given, f"to_{source}".replace("xlsx", "excel"))(tmp_path / f"in.{source}", index=False)
    written = fill(tmp_path / f"in.{source}", tmp_path / f"out.{target}")
    result = pd.read_excel(written, engine="openpyxl") if target == "xlsx" else getattr(pd, f"read_{target}")(written)
    assert result["grade"].tolist() == ["Low", "R&D <high>", "R&D <high>", "Mid"]
