import openpyxl
import pytest

from rarefind.errors import RarefindError
from rarefind.io.open import open_table

LABELLED = [["amount", "label"], [1.5, "ok"], [2, "scam"], [3, "ok"]]


@pytest.fixture
def saved(tmp_path):
    def save(hidden=(), **sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def cells_of(table):
    return next(table.batches()).to_dict(as_series=False)


def test_two_sheets_that_could_be_scored_need_the_option(saved):
    path = saved(history=LABELLED, new=[["amount"], [7]], blank=[])
    assert cells_of(open_table(path, ["label"]))["amount"] == [1.5, 2, 3]
    with pytest.raises(RarefindError, match="'history', 'new'. Name one with --sheet"):
        open_table(path, ["amount"])
    assert cells_of(open_table(path, ["amount"], sheet="New")) == {"amount": [7]}
    with pytest.raises(RarefindError, match="Did you mean 'history'"):
        open_table(path, sheet="histroy")


def test_a_hidden_sheet_is_read_only_by_name(saved):
    path = saved(hidden=["old"], old=LABELLED + LABELLED[1:], current=LABELLED)
    assert len(cells_of(open_table(path, ["label"]))["label"]) == 3
    assert len(cells_of(open_table(path, ["label"], sheet="old"))["label"]) == 6


def test_odd_cells_leave_the_others_exact_and_nothing_is_logged(saved, capfd, caplog):
    rows = [["a", None, "b", "label"], [3e-11, None, "#NAME?", 0], ["-", None, 2.345, 1], [2.345, None, 4, 0]]
    assert cells_of(open_table(saved(data=rows), ["label"])) == {
        "a": ["3e-11", "-", "2.345e0"],
        "column_2": [None] * 3,
        "b": [None, 2.345, 4],
        "label": [0, 1, 0],
    }
    assert not (capfd.readouterr().err or caplog.records)


def test_units_and_totals_do_not_turn_numbers_into_text(saved):
    rows = [["n", "amount"], [None, "EUR"], [1, 2.345], ["n", "amount"], [2, 1], ["Total", 3.345]]
    table = open_table(saved(data=rows), ["amount"])
    assert cells_of(table) == {"n": [1, 2], "amount": [2.345, 1]}
    assert table.parts[0].reading.skipped == [0, 1]


def test_formulas_with_no_saved_value_stop_only_their_own_sheet(saved):
    path = saved(data=[*LABELLED, ["=SUM(A2:A4)"]], derived=[["double"], ["=data!A2*2"], ["=data!A3*2"]])
    with pytest.raises(RarefindError, match="formulas with no saved value, as in cell A2 of 'derived'"):
        open_table(path, ["double"])
    assert "formulas in row 5" in " ".join(open_table(path, ["label"]).notes)
