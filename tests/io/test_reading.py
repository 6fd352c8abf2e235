"""Files as people save them give back the cells that were written, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarefind.errors import RarefindError
from rarefind.io import decoding, records, sources
from rarefind.io.open import open_table

CLEAN = "amount,city,label\n1.5,Rome,ok\n20,Oslo,scam\n3,Lima,ok\n"
ROWS = [("1.5", "Rome", "ok"), ("20", "Oslo", "scam"), ("3", "Lima", "ok")]


def rows_of(table):
    return [row for batch in table.batches() for row in batch.fill_null("").rows()]


@pytest.fixture
def opened(tmp_path):
    def write_and_open(content, name="data.csv", expect=("label",)):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / name, expect)

    return write_and_open


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(sheets, extent="A1:D9"):
    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    targets = "".join(f'<Relationship Id="{n}" Type="{links}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets)
    members = {
        "_rels/.rels": f'<Relationships><Relationship Id="a" Type="{links}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{links}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{targets}</Relationships>",
    }
    for name, rows in sheets.items():
        data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        members[f"xl/worksheets/{name}.xml"] = (
            f'<worksheet><dimension ref="{extent}"/><sheetData>{data}</sheetData></worksheet>'
        )
    return zipped(members)


@given(
    rows=st.lists(st.tuples(*[st.text("ax1 ,;\t|\"'\né語\\", max_size=6).map(str.strip)] * 2), min_size=1, max_size=30),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Report, final\n\n", "label\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    block_bytes=st.sampled_from([16, 100, 10_000]),
)
def test_random_tables_in_random_dialects_read_back_unchanged(
    tmp_path_factory, rows, separator, line_end, quoting, encoding, title, pack, block_bytes
):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(
        [("n", "b", "label"), *rows]
    )
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes(pack((title + text.getvalue()).encode(encoding)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        table = open_table(path, ["label"])
        assert (table.columns, rows_of(table)) == (["n", "b", "label"], rows)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, None),
        (CLEAN.rstrip(), None),
        (CLEAN.replace("\n", "\r"), None),
        (CLEAN.replace("\n", ",\n"), None),
        (CLEAN.replace("Rome", ' "Rome"'), None),
        (CLEAN.replace("amount,city", " amount , city"), None),
        (bz2.compress(CLEAN.encode()), None),
        (zipped({"a/data.csv": CLEAN, "__MACOSX/._data.csv": "x", "README.md": "x"}), "README.md"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "Skipped 1 row above"),
        ("Sales,,\n\nTarget,label\n" + CLEAN, "Skipped 3 rows above"),
        ("1,2,3\n" + CLEAN, "Skipped 1 row above"),
        (CLEAN.replace("ok\n2", "ok\n\n  \n,,\n2"), "3 rows with nothing"),
        (CLEAN.replace("label\n", "label\nEUR,,\n"), "1 row of units"),
        (CLEAN + "Total,24.5,", "1 row of totals"),
        (CLEAN.replace("20", "amount,city,label\n20"), "1 row with a repeat"),
    ],
)
def test_forms_give_the_clean_rows_and_say_once_what_was_skipped(opened, content, note):
    table = opened(content)
    assert table.columns == ["amount", "city", "label"]
    assert rows_of(table) == rows_of(table) == ROWS
    assert [note in said for said in table.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Le café de São Paulo coûte très cher à Zürich"),
        ("cp1251", "Клиент пожаловался на качество связи и попросил вернуть деньги"),
        ("cp932", "このお店の商品はとても良かったので、また購入したいと思います"),
        ("gbk", "这家商店的商品质量非常好，我们下次还会再来购买"),
        ("utf-16-le", "Görüş"),
    ],
)
def test_encodings_are_found_even_below_a_long_ascii_stretch(opened, encoding, text):
    table = opened(("note,label\n" + "plain words,ok\n" * 20_000 + f"{text},scam\n").encode(encoding))
    assert rows_of(table)[-1] == (text, "scam")
    assert "Read the text as" in table.notes[0]


def test_one_bad_byte_does_not_turn_utf8_into_a_code_page(opened):
    table = opened(b"note,label\n" + "crème brûlée,ok\n".encode() * 20 + b"cut \xc3,scam\n")
    assert rows_of(table)[0] == ("crème brûlée", "ok")
    assert "not valid text" in table.notes[-1]


@pytest.mark.parametrize(
    ("lines", "cells"),
    [
        ('5" nail,a\n6" nail,b\n', ['5" nail', '6" nail']),
        ('"say \\"hi\\", then go",a\nx,b\n', ['say "hi", then go', "x"]),
        ('"Big" deal,a\n"open,b\n', ['"Big" deal', '"open']),
        ('"opens\ta\ncloses"\tb\n', ['"opens', 'closes"']),
    ],
)
def test_stray_quotes_never_merge_rows(opened, lines, cells):
    header = "text\tlabel\n" if "\t" in lines else "text,label\n"
    assert rows_of(opened(header + lines)) == list(zip(cells, "ab", strict=True))


def test_commas_in_names_and_numbers_do_not_outvote_the_separator(opened):
    assert rows_of(opened("amount, EUR;label\n1,5;a\n2,5;b\n")) == [("1,5", "a"), ("2,5", "b")]


def test_short_rows_are_kept_and_counted(opened):
    table = opened(CLEAN + "4,Bern\n")
    assert rows_of(table)[-1] == ("4", "Bern", "")
    assert "1 row with fewer cells" in table.notes[0]


def test_a_lone_text_column_keeps_its_commas_and_blank_rows(opened):
    assert rows_of(opened("text\nwell, fine\n\nno; never\n\n", expect=["text"])) == [
        ("well, fine",),
        ("",),
        ("no; never",),
    ]


def test_names_are_made_unique_and_found_loosely(opened):
    table = opened(",a,a,^a$,Label \n1,2,3,4,5\n")
    assert table.columns == ["column_1", "a", "a_2", "^a$", "Label"]
    assert next(table.batches(["LABEL", "^a$"])).to_dicts() == [{"LABEL": "5", "^a$": "4"}]
    with pytest.raises(RarefindError, match="Did you mean 'Label'"):
        table.find("lable")


def test_a_class_named_as_the_target_does_not_move_the_header(opened):
    assert opened(CLEAN, expect=["scam"]).columns == ["amount", "city", "label"]


def test_a_workbook_is_read_from_the_sheet_with_the_target(opened):
    data = [["Title"], ["amount", "label"], [1.23456789012e-7, "ok"], [20, "scam"]]
    table = opened(workbook({"About": [["a", "b"]] * 9, "Data": data}), "book.xlsx")
    assert [(float(amount), label) for amount, label in rows_of(table)] == [(1.23456789012e-7, "ok"), (20, "scam")]
    assert "'Data'" in " ".join(table.notes)


@pytest.mark.parametrize("dump", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_json_rows_may_nest_and_differ_in_keys(opened, dump):
    table = opened(dump([{"id": 2**70, "user": {"age": 3.5}, "label": True}, {"label": None, "tags": ["a", "b"]}]))
    assert table.columns == ["id", "user.age", "label", "tags"]
    assert rows_of(table) == [(str(2**70), "3.5", "true", ""), ("", "", "", "a b")]


@pytest.mark.parametrize("pattern", ["", "part-*"])
def test_parts_are_read_in_natural_order_and_can_be_pickled(tmp_path, pattern):
    (tmp_path / "part-2.csv").write_text("n,label\n2,a\n")
    (tmp_path / "_SUCCESS").touch()
    pl.DataFrame({"LABEL": ["b"], "n": [10]}).write_parquet(tmp_path / "part-10.parquet")
    table = open_table(tmp_path / pattern, ["label"])
    assert pl.concat(table.batches()).rows() == [("2", "a"), ("10", "b")]
    assert [next(pickle.loads(pickle.dumps(part)).batches(["label"])).item() for part in table.parts] == ["a", "b"]


def test_partition_folders_become_columns(tmp_path):
    for label in ("ok", "scam"):
        pl.DataFrame({"n": [1]}).write_parquet(tmp_path / f"label={label}" / "0.parquet", mkdir=True)
    assert rows_of(open_table(tmp_path)) == [(1, "ok"), (1, "scam")]


def test_clean_standard_input_is_read_twice_without_the_slow_imports():
    script = (
        "import sys; from rarefind.io.open import open_table; table = open_table('-', ['label']);"
        "print([next(table.batches()).height for _ in 'ab'], {'chardet'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], input=CLEAN, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[3, 3] set()"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (CLEAN + "4,Paris, TX,ok\n", "Line 5 .* has 4 cells, but the header has 3"),
        (CLEAN + '4,"Paris,TX,USA,ok\n', "Line 5 .* quote that is not closed"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        (zipped({"a.csv": CLEAN})[:-30], "Cannot read"),
        (b"PAR1\x15\x00 cut off here", "damaged or cut off"),
        (b"\xd0\xcf\x11\xe0 cut off here", "as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        ('{"a": 1}\n{"a": \n', "Line 2 .* not valid JSON"),
        ('{"a":' * 50 + "1" + "}" * 50, "nested deeper"),
        ('{"a":' + "[" * 100_000, "nested deeper"),
        (",".join(map(str, range(20_001))), "20,001 columns"),
        (workbook({"Data": [["label"]]}, "A1:XFD1048576"), "reaches cell XFD1048576"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_get_a_message(opened, content, message):
    with pytest.raises(RarefindError, match=message):
        rows_of(opened(content))


@pytest.mark.parametrize(
    ("module", "limit", "content", "message"),
    [
        (sources, "FREE_UNPACKED_BYTES", gzip.compress(b"a,label\n" * 100_000), "unpacks to over"),
        (sources, "FREE_UNPACKED_BYTES", zipped({"a.csv": "a,label\n" * 100_000}), "unpacks to over"),
        (decoding, "MAX_ROW_BYTES", "a" * 2_000, "line over the limit"),
        (records, "MAX_CELL_BYTES", f"a,label\n{'a' * 2_000},ok\n", "Line 2 .* cell over the limit"),
    ],
    ids=["gzip", "zip", "line", "cell"],
)
def test_size_limits(opened, monkeypatch, module, limit, content, message):
    monkeypatch.setattr(module, limit, 1_000)
    with pytest.raises(RarefindError, match=message):
        rows_of(opened(content))


def test_a_missing_file_suggests_a_near_one(tmp_path):
    (tmp_path / "sales.csv").touch()
    with pytest.raises(RarefindError, match="no file .* Did you mean 'sales.csv'"):
        open_table(tmp_path / "sale.csv")
