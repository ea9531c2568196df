"""Marks from the command line, and from the exported sheet as spreadsheets save it."""

import csv
import io
import re
import tomllib

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from oddframe.cli.main import main
from oddframe.config.settings import validate
from oddframe.errors import InputError
from oddframe.reports import sheet
from oddframe.store import frame_detail, tables
from tests.support.agents import query
from tests.support.rows import scored, source_ids, store

META = {"=name": "=1+1", "note": 'é;=2, "so"\nsaid', "box": [1, 2]}


def run(db, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--db", db.url])


def filled(db, surprises=(5.0, 4.0, 3.0), name="form"):
    """The sheet's rows, with its header."""
    (source,) = source_ids(db, name)
    ids = list(store(db, [scored(source, 1e9 + at, each, meta=META) for at, each in enumerate(surprises)]))
    with db.read() as connection:
        found = frame_detail.several(connection, ids)
        content = sheet.write(connection, [found[each] for each in ids])
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def saved(rows, labels, encoding="utf-8", **dialect):
    rows = [rows[0], *([label, *row[1:]] for label, row in zip(labels, rows[1:], strict=True))]
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue().encode(encoding)


def labels(db):
    return dict(query(db, "SELECT frame_id, label FROM marks"))


def test_no_cell_is_a_formula(lite):
    header, row, *_ = filled(lite, name="@form")
    assert dict(zip(header, row, strict=True)).items() >= {
        ("source", "'@form"),
        ("meta.=name", "'=1+1"),
        ("meta.note", META["note"]),
        ("meta.box", "[1, 2]"),
    }


@pytest.mark.parametrize(
    ("above", "how"),
    [
        (b"", {"encoding": "utf-8-sig"}),
        (b"sep=;\r\n", {"encoding": "cp1252", "delimiter": ";"}),
        (b"", {"encoding": "utf-16", "delimiter": "\t"}),
        (
            b"Checked on Monday,,\r,,\r",
            {"encoding": "mac-roman", "lineterminator": "\r", "quoting": csv.QUOTE_ALL},
        ),
    ],
)
def test_a_sheet_is_read_however_it_was_saved(lite, above, how):
    entries = sheet.read(above + saved(filled(lite), [" Fine", "", "Really  odd"], **how), "it")
    assert [(each.frame, each.label) for each in entries] == [(1, "fine"), (3, "odd")]


@given(st.binary(max_size=80) | st.text('label,key;"\r\nfine f1-0123abcd', max_size=60).map(str.encode))
def test_any_bytes_give_labels_or_an_error_that_names_the_file(content):
    for whole in (content, b"label,key\n" + content):
        try:
            assert all(each.key for each in sheet.read(whole, "it.csv"))
        except InputError as error:
            assert str(error).startswith("it.csv")


def test_a_sheet_marks_changes_and_undoes_or_else_changes_nothing(db, tmp_path):
    rows, path = filled(db), tmp_path / "labels.csv"
    path.write_bytes(saved(rows, ["fine", "odd", "fine"]))
    assert run(db, "mark", "--csv", path).exit_code == 0
    assert labels(db) == (before := {1: "fine", 2: "odd", 3: "fine"})
    foreign = re.sub(rb"f3-.{8}", b"f3-00000000", saved(rows, ["odd"] * 3))
    for content, cause in (
        (saved(rows, ["odd", "fien", ""]), "'fien' is none of"),
        (saved([*rows, rows[1]], ["odd", "", "", "fine"]), "two labels"),
        (foreign, "another database"),
        (saved(rows, [""] * 3), "no row"),
        (b"PK\x03\x04", "workbook"),
    ):
        path.write_bytes(content)
        assert cause in run(db, "mark", "--csv", path).stderr
    assert "no frame 9" in run(db, "mark", "odd", 1, 9).stderr
    assert labels(db) == before

    with db.write() as connection:
        connection.execute(tables.frames.delete())
    path.write_bytes(saved(rows, ["odd", "", "undo"]))
    assert run(db, "mark", "--csv", path).exit_code == 0
    assert labels(db) == {1: "odd", 2: "odd"}
    assert run(db, "marks", "--format", "csv").stdout.count("odd,form,") == 2


def test_marks_set_the_threshold_of_evaluate(lite):
    filled(lite, [*range(1, 10), 8.5, 20, 21])
    filled(lite, [50], "other")
    run(lite, "mark", "fine", *range(1, 10), 13)
    assert "is marked odd" in run(lite, "evaluate", "--marks").stderr
    run(lite, "mark", "odd", 10, 11, 12)
    out = run(lite, "evaluate", "--marks", "--source", "form", "--false-positive-rate", 0.2).stdout
    assert "Flags 1 of 9 normal images (11.11%), and misses 0 of 3" in out
    rules = validate(tomllib.loads(out[out.index("# Flags") :]), "it").rules
    (rule,) = (each for each in rules if each.kind == "threshold")
    assert 8 < rule.above < 8.5 and rule.sources == ("form",)
