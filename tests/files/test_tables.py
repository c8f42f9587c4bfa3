import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

import dynamics as dy
from dynamics.files import sizes
from dynamics.files.decimals import numbers
from dynamics.files.tables import find_column, read_table
from dynamics.files.writing import write_csv

CLEAN = "name,größe,is old\nCafé,1.5,0\nNA,-2,1\n007,3e2,1\n"
CELLS = [["Café", 1.5, 0], ["NA", -2, 1], ["007", 300, 1]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def cells(path, **options):
    table = read_table(path, **options)
    assert list(table) == ["name", "größe", "is old"]
    return [
        [name, *row] for name, row in zip(table["name"], numbers(table.iloc[:, 1:]).tolist(), strict=True)
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", " , ").encode(),
        CLEAN.replace("\n", ",\n").encode(),
        CLEAN.replace("\n", "\n\n,,\n").encode(),
        SEMICOLONS.encode(),
        f"sep=;\n{SEMICOLONS}".encode(),
        f"Table 1, from the lab\n\n{SEMICOLONS}".encode(),
        f"My table,,\nSpring term,,\n,,\n{CLEAN}".encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(content, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    (tmp_path / "t.csv.GZ").write_bytes(gzip.compress(content))
    assert cells(tmp_path / "t.csv") == cells(tmp_path / "t.csv.GZ") == CELLS


def test_a_workbook_with_two_tables_needs_its_sheet_named(tmp_path):
    frame = pd.DataFrame(CELLS, columns=["name", "größe", "is old"])
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        frame[:1].to_excel(book, sheet_name="Pilot", index=False)
        frame.to_excel(book, sheet_name="Main", index=False, startrow=3, startcol=1)
    with pytest.raises(dy.InputError, match="Pilot, Main"):
        read_table(tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx", sheet="main") == CELLS
    assert read_table(tmp_path / "t.xlsx", sheet="main").index.tolist() == [5, 6, 7]


def test_lists_in_cells_do_not_pass_for_the_separator(tmp_path):
    (tmp_path / "t.csv").write_text("Who,Choices\n1,a;b;c\n2,a;b;d\n")
    table = read_table(tmp_path / "t.csv")
    assert table[find_column(table, "choices")].tolist() == ["a;b;c", "a;b;d"]


def test_a_header_without_a_cell_for_row_names_is_shifted(tmp_path):
    (tmp_path / "t.tsv").write_text('"a"\t"b"\n"x"\t1\t2\n"y"\t3\t4\n')
    assert read_table(tmp_path / "t.tsv")["b"].tolist() == ["2", "4"]


@pytest.mark.parametrize(
    ("texts", "named"),
    [
        (["1,234", "2"], "ambiguous"),
        (["1,5", "2.5"], "comma"),
        (["x", "1"], "not a number"),
        (["nan"], "empty"),
        (["1e999"], "too large"),
    ],
)
def test_a_number_in_doubt_is_an_error(texts, named):
    with pytest.raises(dy.InputError, match=named):
        numbers(pd.Series(texts))


def test_the_decimal_mark_settles_thousands():
    assert numbers(pd.Series(["1,234"]), ".").tolist() == [1234]
    assert numbers(pd.Series(["1,234", "1.000,5"])).tolist() == [1.234, 1000.5]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b'a,b\n"x,1\n', "quote"),
        ("t.csv", bytes(range(256)), "not text"),
        ("t.csv.gz", b"a,b\n1,2\n", "cannot be read"),
        ("t.xlsx", b"a,b\n1,2\n", "workbook"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(name, content, named, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(dy.InputError, match=f"{name}.*{named}"):
        read_table(tmp_path / name)


def test_tables_past_the_limits_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "far.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<worksheet><dimension ref="A1:XFD1048576"/>')
    with pytest.raises(dy.InputError, match="1,048,576 × 16,384"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(sizes, "MAX_TABLE_BYTES", 10**6)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 10**6))
    with pytest.raises(dy.InputError, match="limit"):
        read_table(tmp_path / "t.csv.gz")


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(pd.DataFrame({"=a": ["=1+1", "@x", "-1", "ok"], "n": -np.arange(1, 5)}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=a,n", "'=1+1,-1", "'@x,-2", "-1,-3", "ok,-4"]


@pytest.mark.parametrize("name", ["Zoë", "Vuë Fénî-Maçbâtö", "宫隔费矾", "Dero 👨‍🎨 ✅"])
def test_valid_utf_8_is_never_taken_for_a_code_page(name, tmp_path):
    (tmp_path / "a.csv").write_text(f"item,value\n{name},1\n", encoding="utf-8")
    assert read_table(tmp_path / "a.csv")["item"].tolist() == [name]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Łukasz", "Wałęsa", "Małgorzata"], "cp1250"),
        (["kočka", "veverička", "Dvořák"], "cp1250"),
        (["niño", "crème", "São Paulo"], "cp1252"),
        (["кошка"], "cp1251"),
        (["金丝雀", "鲑鱼", "橡树"], "gbk"),
        (["カナリア", "鮭", "樫の木"], "shift_jis"),
    ],
)
def test_names_in_a_code_page_come_out_right(names, encoding, tmp_path):
    text = "item,value\n" + "plain,1\n" * 5000 + "".join(f"{name},1\n" for name in names)
    (tmp_path / "a.csv").write_text(text, encoding=encoding)
    assert read_table(tmp_path / "a.csv")["item"].tolist()[5000:] == names


@pytest.mark.parametrize(("name", "encoding"), [("翅膀", "gbk"), ("Café", "mac_roman"), ("Zoë", "utf-32")])
def test_a_named_encoding_is_used(name, encoding, tmp_path):
    (tmp_path / "a.csv").write_text(f"item,value\n{name},1\n", encoding=encoding)
    assert read_table(tmp_path / "a.csv", encoding=encoding)["item"].tolist() == [name]


@pytest.mark.parametrize(
    "text",
    [
        '[{"a": "x", "b": 1.5}, {"b": null, "a": "y"}]',
        '{"a": "x", "b": 1.5}\n{"a": "y"}\n',
        '{"a": ["x", "y"], "b": [1.5, null]}',
        '{"a": {"0": "x", "1": "y"}, "b": {"0": 1.5, "1": null}}',
        '{"trials": [{"a": "x", "b": 1.5}, {"a": "y"}]}',
    ],
)
def test_json_reads_as_a_table(text, tmp_path):
    (tmp_path / "t.json").write_text(text)
    assert read_table(tmp_path / "t.json").to_dict("list") == {"a": ["x", "y"], "b": ["1.5", ""]}


def test_a_cell_of_several_lines_is_no_stray_quote(tmp_path):
    (tmp_path / "t.csv").write_text('a,b,c,d\n1,2,3,"first\nsecond, with a comma\nthird"\n4,5,6,x\n')
    assert read_table(tmp_path / "t.csv")["a"].tolist() == ["1", "4"]


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}, {"na_rep": "NA"}])
@pytest.mark.parametrize("late", [None, "007", "word"])
def test_the_fast_path_gives_the_numbers_of_the_slow_one(options, late, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)).round(4), columns=["a", "b", "c"])
    frame.loc[2900, "b"] = np.nan if "na_rep" in options else 0.5
    frame = frame.assign(code=["1"] * 2999 + [late or "1"])
    (tmp_path / "t.csv").write_text("My title\n\n" + frame.to_csv(index=False, **options) + "\n")
    table = read_table(tmp_path / "t.csv", as_text=lambda head: ["code"] if late == "007" else [])
    assert (table["a"].dtype == float) == (late != "word")
    assert table.index.tolist() == list(range(4, 3004))
    np.testing.assert_allclose(
        numbers(table[["a", "b", "c"]], blank=np.nan), frame[["a", "b", "c"]], rtol=1e-15
    )
    assert table["code"].iat[-1] == (late or 1)
