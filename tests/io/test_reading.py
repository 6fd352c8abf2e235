"""Files as people save them give back the cells that were written, or a message that names the cause."""

import bz2
import contextlib
import csv
import gzip
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.io import decoding, records, sources
from rarefind.io.header import column_names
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
        (CLEAN.replace("ok\n2", "ok\n\n  \n2"), "2 empty lines"),
        (CLEAN + ",,\n , ,\n", "2 rows with nothing"),
        (bz2.compress(CLEAN.encode(), 1), None),
        (CLEAN.replace(",", " "), None),
        ("  " + CLEAN.replace(",", "   ").replace("\n", " \n "), "1 empty line"),
        (CLEAN.replace("label\n", "label\nEUR,,\n"), "1 row of units"),
        (CLEAN + "24.5,Total,", "1 row of totals"),
        (CLEAN + "24.5,Total,\n,,\nExported 2024,,\n", "3 rows of totals"),
        (CLEAN + "(3 rows affected),,\nCompletion time: 09:30,,\n", "2 rows of totals"),
        (CLEAN.replace("label\n", "label\n------,----,-----\n"), "1 row of units"),
        (CLEAN.replace("20", '\ufeff"amount",city,label\n20'), "1 row with a repeat"),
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
        ("gbk", "包裹今天已经送到了，客服的态度非常好。" * 40),
        ("cp1250", "Łódź Kraków Gdańsk Poznań"),
        ("cp949", "총_매출액 방문빈도 이탈여부"),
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
        ('"one, two\nthree",a\nx,b\n', ["one, two\nthree", "x"]),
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
    assert next(table.batches()).rows() == [(str(2**70), 3.5, True, None), (None, None, None, "a b")]


@pytest.mark.parametrize("pattern", ["", "part-*"])
def test_parts_are_read_in_natural_order_and_can_be_pickled(tmp_path, pattern):
    (tmp_path / "part-2.csv").write_text("n,label\n2,a\n")
    (tmp_path / "_SUCCESS").touch()
    pl.DataFrame({"LABEL": ["b"], "n": [10]}).write_parquet(tmp_path / "part-10.parquet")
    table = open_table(tmp_path / pattern, ["label"])
    assert pl.concat(table.batches()).rows() == [("2", "a"), ("10", "b")]
    assert [next(pickle.loads(pickle.dumps(part)).batches(["label"])).item() for part in table.parts] == ["a", "b"]


@pytest.mark.parametrize("name", ["data", "data/*/*.parquet", "data/**/*", "data.zip"])
def test_partition_folders_become_columns(tmp_path, name):
    for label in ("ok", "scam"):
        pl.DataFrame({"n": [1]}).write_parquet(tmp_path / "data" / f"label={label}" / "0.parquet", mkdir=True)
    shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    assert rows_of(open_table(tmp_path / name)) == [(1, "ok"), (1, "scam")]


@pytest.mark.parametrize("name", ["", "*/*.parquet", "day=1"])
def test_a_delta_table_is_refused(tmp_path, name):
    pl.DataFrame({"n": [1]}).write_parquet(tmp_path / "day=1" / "0.parquet", mkdir=True)
    pl.DataFrame({"remove": ["0.parquet"]}).write_parquet(tmp_path / "_delta_log" / "0.parquet", mkdir=True)
    with pytest.raises(RarefindError, match="Delta"):
        open_table(tmp_path / name)


def test_empty_parts_are_passed_over(tmp_path):
    (tmp_path / "0.parquet").touch()
    pl.DataFrame().write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"n": [1]}).write_parquet(tmp_path / "2.parquet")
    pl.DataFrame({"n": []}).write_parquet(tmp_path / "3.parquet")
    table = open_table(tmp_path)
    assert rows_of(table) == [(1,)]
    assert "Skipped 3 other files" in table.notes[0]


def test_a_growing_file_keeps_the_rows_that_it_had_and_a_shrinking_one_stops(opened, tmp_path):
    table = opened(CLEAN)
    (tmp_path / "data.csv").write_text(CLEAN + "4,Bern,ok\n")
    assert rows_of(table) == ROWS
    os.truncate(tmp_path / "data.csv", 30)
    with pytest.raises(RarefindError, match="changed while"):
        rows_of(table)


@pytest.mark.parametrize(
    "lines",
    [
        "Esso,2,1\nShell,3,1\nTotal,4.5,1\n",
        "Esso,0,1\nShell,3,0\nTotal,3,1\n",
        "Esso,2,1\nShell,3,1\nTotal,,\n",
        "Esso,withheld,pending\nShell,3,1\nAral,4,1\n",
        ",error,\nShell,3,1\nAral,4,1\n",
        "Shell,$,\nShell,3,1\nAral,4,1\n",
        "Esso,2,1\n,,\nAral,4,1\n",
        ",,\nEsso,2,1\nAral,4,1\n",
    ],
)
def test_a_row_that_may_be_real_is_kept(opened, lines):
    table = opened("shop,amount,items\n" + lines, expect=["amount"])
    assert rows_of(table) == [tuple(line.split(",")) for line in lines.splitlines()]


@pytest.mark.parametrize("units", [";EUR;kg", "(name);[1000];", "The shop;The sum paid;Net weight"])
@pytest.mark.parametrize("block_bytes", [20, 10_000])
def test_row_numbers_count_the_rows_that_were_left_out(opened, monkeypatch, units, block_bytes):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    header = "shop;amount;row"
    lines = [units, "a;1,5;2", header, header, "b;1.000,5;5", ";;", header, "Total;2;8", ";;", "Total;1.004;"]
    table = opened("\n".join([header, *lines]), expect=["amount"])
    assert [row[2] for row in rows_of(table)] == [row[2] for row in rows_of(table)] == ["2", "5", "", "8"]
    assert table.row_numbers(np.arange(4)).tolist() == [2, 5, 6, 8]


@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize("target", ["0", "1", "column_3"])
def test_a_first_row_of_data_is_not_taken_for_names(opened, separator, target):
    rows = [("0.5", "Rome", "0"), ("2", "Oslo", "0"), ("3.5", "Rome", "1"), ("4", "Lima", "0")]
    table = opened("\n".join(map(separator.join, rows)), expect=[target])
    assert (table.columns, rows_of(table)) == (["column_1", "column_2", "column_3"], rows)
    with pytest.raises(RarefindError, match="no header"):
        table.find("0")


@pytest.mark.parametrize("first", ["1,,,", "1,,2,3"])
def test_a_first_row_with_blanks_is_data_too_when_there_is_no_header(opened, first):
    lines = [first, "4,5,6,7", "8,9,1,2"]
    table = opened("\n".join(lines), expect=["column_1", "column_2"])
    assert list(map(",".join, rows_of(table))) == lines


@pytest.mark.parametrize(
    ("header", "expect"), [("0,1,2", ["2"]), ("0.5,7.5,label", ["label"]), ("0.5,7.5,9", ["0.5", "7.5"])]
)
def test_numbers_can_be_names(opened, header, expect):
    last = "ok" if "label" in header else 2
    assert opened(f"{header}\n0.5,1,{last}\n3,4,{last}\n", expect=expect).columns == header.split(",")


def test_a_named_encoding_is_used_and_a_wrong_guess_names_the_option(tmp_path):
    (path := tmp_path / "data.csv").write_bytes("n,Žár\n1,Þ\n".encode("cp850", "ignore"))
    assert open_table(path, encoding="cp850").columns == ["n", "ár"]
    with pytest.raises(RarefindError, match="--encoding"):
        open_table(path, ["ár"]).find("ár")
    with pytest.raises(RarefindError, match="no encoding 'hex'"):
        open_table(path, encoding="hex")


@pytest.mark.parametrize("second", ['close"', '"again', '5" nail'])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(opened, second):
    rows = [(str(n), '"open' if n == 3 else second if n == 6 else "text", "ab"[n % 2]) for n in range(12)]
    table = opened("n,text,label\n" + "".join(",".join(row) + "\n" for row in rows))
    assert rows_of(table) == rows
    assert "stray quotes" in table.notes[0]


def test_json_keys_are_one_column_unless_a_row_has_both(opened):
    table = opened('{"p": 1, "P": 2, "label": "a"}\n{"p": 3, "Label": "b"}')
    assert next(table.batches()).to_dict(as_series=False) == {"p": [1, 3], "P": [2, None], "label": ["a", "b"]}


def test_half_an_emoji_is_read_as_a_replacement_mark(opened):
    table = opened(json.dumps({"cut\ud83d": "so good \ud83d", "label": "😀"}))
    assert next(table.batches()).to_dicts() == [{"cut\ufffd": "so good \ufffd", "label": "😀"}]


def test_a_json_number_among_words_cannot_be_taken_for_thousands(opened):
    table = opened("\n".join(json.dumps({"n": n}) for n in [2.345, "n/a", "2.345,5", 12.0, 10**17 + 1]))
    assert next(table.batches())["n"].to_list() == ["2.345e0", "n/a", "2.345,5", "12", str(10**17 + 1)]


def test_fasttext_lines(opened):
    table = opened('__label__ok well, "fine\n\nsend cash __label__scam\n', "lines.txt")
    assert (table.columns, rows_of(table)) == (["label", "text"], [("ok", 'well, "fine'), ("scam", "send cash")])


@pytest.mark.parametrize("name", ["mail", "mail/*/*", "mail.zip"])
def test_a_folder_of_texts_for_each_class(tmp_path, name):
    texts = {"ham/1.txt": "Hello, you\nbye", "ham/2.txt": "", "spam/1.txt": "Win a label", "README": "About"}
    for file, text in texts.items():
        (tmp_path / "mail" / file).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "mail" / file).write_text(text)
    shutil.make_archive(tmp_path / "mail", "zip", tmp_path / "mail")
    rows = rows_of(open_table(tmp_path / name, ["label"]))
    assert rows == [("Hello, you\nbye", "ham"), ("", "ham"), ("Win a label", "spam")]
    assert open_table(tmp_path / "mail/ham", ["text"]).columns == ["text", "file"]


def test_tables_in_folders_are_not_taken_for_texts(tmp_path):
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        (tmp_path / year / "sales.txt").write_text(CLEAN)
    assert rows_of(open_table(tmp_path, ["label"])) == ROWS * 2


PIECES = [*',;\t| "\\\n\r\0{[é-', "\n", "\n", "\r\n", "label", "0", "1.5", "Total", "kg", '""', "\x1a", "x", "^a$"]


@settings(max_examples=400)
@given(
    text=st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    header=st.sampled_from(["", "a,label\n", "a\tb\tlabel\n", "label\n", "a label\n", "1,0\n"]),
    encoding=st.sampled_from(["utf-8", "cp1252", "utf-16"]),
    expect=st.sampled_from([[], ["label"], ["0"], ["column_2"]]),
    block_bytes=st.sampled_from([8, 10_000]),
)
def test_any_text_is_read_or_refused_with_a_message(tmp_path_factory, text, header, encoding, expect, block_bytes):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes((header + text).encode(encoding))
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(RarefindError):
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        table = open_table(path, expect)
        rows = rows_of(table)
        assert rows == rows_of(table)
        assert (len(rows), {len(row) for row in rows} - {len(table.columns)}) == (table.rows, set())


@given(st.lists(st.one_of(st.none(), st.text(max_size=3), st.sampled_from(["a", "a_2", "column_1", " a", "\ud83d"]))))
def test_any_header_gives_distinct_names(cells):
    names = column_names(cells)
    assert len(set(names)) == len(cells)
    assert column_names(names) == pl.Series(names, dtype=pl.String).to_list()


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
        (b"[ ]", "is empty"),
        ("% Defects\n\n@RELATION kc1\n@attribute label {0,1}\n@data\n1\n", "ARFF"),
        (b"SQLite format 3\0" + bytes(99), "SQLite database.*sqlite3 -csv"),
        (b"<stata_dta><header>", "Stata.*read_stata"),
        (gzip.compress(b"X\n\0\0\0\3\0\4"), "R data file"),
        (b"\x28\xb5\x2f\xfd\0\0", "zstd -dc"),
        (pickle.dumps([1]), "pickle"),
        ("1 1:0.5 7:2\n-1 3:1\n", "LIBSVM"),
        (zipped({"t/_delta_log/0.json": "{}", "t/part-0.parquet": ""}), "Delta"),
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
    ids=lambda value: "bytes" if isinstance(value, bytes) else value[:20],  # An archive holds the time of its making.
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


def test_partition_folders_are_columns_in_any_format(tmp_path):
    for shop in ("Köln", "__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / f"shop={shop}").mkdir()
        (tmp_path / f"shop={shop}" / "0.csv").write_text(CLEAN + "24.5,Total,")
    table = open_table(tmp_path, ["label"])
    assert rows_of(table) == [(*row, shop) for shop in ("Köln", "") for row in ROWS]
    assert sum("totals" in note for note in table.notes) == 2
    assert pl.concat(table.batches(["shop"])).rows() == [("Köln",)] * 3 + [(None,)] * 3


@pytest.mark.parametrize(
    "whole", [{"label": {"0": 1, "1": 0}}, {"data": [{"label": 1}]}, {"label": dict.fromkeys(range(30_000), 1)}]
)
def test_json_that_is_one_object_says_what_shape_is_wanted(opened, whole):
    with pytest.raises(RarefindError, match="list of objects"):
        opened(json.dumps(whole)).find("label")


def test_a_second_header_in_another_order_stops_at_its_row(opened):
    with pytest.raises(RarefindError, match="Row 4 .* second header"):
        rows_of(opened(CLEAN + "city,amount,label\nRome,2,ok\n"))


@pytest.mark.parametrize(
    ("last", "rows"), [("Gesamtergebnis,435,60", 30), ("Gesamtergebnis,435,61", 31), ("Esso,900,", 31)]
)
def test_exact_sums_are_totals_under_any_caption(opened, last, rows):
    lines = ["shop,amount,items", *(f"Aral,{amount},2" for amount in range(30)), last]
    assert len(rows_of(opened("\n".join(lines), expect=["amount"]))) == rows


def test_small_files_are_read_as_one_batch_and_keep_their_own_notes_and_row_numbers(tmp_path):
    for number in range(300):
        repeated_header = "n,label\n" * (number == 280)
        (tmp_path / f"{number}.csv").write_text(f"n,label\n{2 * number},a\n{repeated_header}{2 * number + 1},b\n")
    table = open_table(tmp_path, ["label"])
    assert [batch.height for batch in table.batches([])] == [512, 88]
    numbers = np.concatenate([typed["n"] for typed, _ in table.typed([Column("n", "number")])])
    assert numbers.tolist() == list(range(600))
    assert table.row_numbers(np.array([560, 561])).tolist() == [561, 563]
    assert sum("280.csv" in note for note in table.notes) == 1
