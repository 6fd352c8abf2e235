"""The labelling page, in a real server and a real browser."""

import os
import re
import subprocess
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import polars as pl
import pytest
from pools import TELLING, examples, messages
from servers import RAREFIND, ask

from rarefind.io.open import table_of
from rarefind.search import session as sessions
from rarefind.search.labels_file import LabelsFile
from rarefind.search.pool import open_pool
from rarefind.task import Task

POOL, TRUTH = messages(800)
POOL = POOL.with_columns(pl.col("text") + " <b>&amp;</b>")
JSON = {"Content-Type": "application/json"}


@contextmanager
def labelling(folder, *options):
    """It is killed at the end, with no chance to tidy up."""
    POOL.write_csv(folder / "pool.csv")
    command = [*RAREFIND, "label", "pool.csv", "--labels=labels.csv", "--positive=yes", "--port=0", *options]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as run:
        try:
            assert (found := re.search(r"http://127\.0\.0\.1:(\d+)", line := run.stderr.readline())), line
            yield SimpleNamespace(url=found[0], port=int(found[1]))
        finally:
            run.kill()


def wait(browser, holds):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 30, 0.02).until(lambda _: holds())


def text(browser, name):
    return browser.find_element("id", name).text


def row_shown(browser):
    wait(browser, lambda: text(browser, "heading"))
    return int(text(browser, "heading").split()[-1])


def press(browser, key):
    """The row that was on show."""
    row = row_shown(browser)
    browser.find_element("tag name", "body").send_keys(key)
    wait(browser, lambda: row_shown(browser) != row)
    return row


def session_of(path, audit_rows=0):
    task = Task("label", "yes")
    return sessions.Session(LabelsFile.at(path, open_pool(table_of(POOL), task), task), None, audit_rows, 0)


def test_keys_label_rows_and_a_restart_loses_nothing(browser, tmp_path):
    examples(TRUTH).write_csv(path := tmp_path / "labels.csv")
    with labelling(tmp_path) as server:
        browser.get(server.url)
        assert POOL["text"][row_shown(browser) - 1] in text(browser, "cells")
        assert {mark.text for mark in browser.find_elements("tag name", "mark")} & set(TELLING)
        rows = [press(browser, key) for key in "ynsy"]
        press(browser, "u")
        assert row_shown(browser) == rows[3] and pl.read_csv(path).height == 8
        press(browser, "n")
        assert (text(browser, "found"), text(browser, "labelled")) == ("6", "8")
        assert len(browser.find_element("id", "curve").get_dom_attribute("points").split()) == 9
        assert not browser.get_log("browser")
    saved = pl.read_csv(path)[5:]
    assert saved["row"].to_list() == rows and saved["label"].to_list() == ["yes", "no", None, "no"]
    browser.find_element("id", "yes").click()
    wait(browser, lambda: "nothing was saved" in text(browser, "error"))

    with labelling(tmp_path, "--lang=ja", "--audit", "--count=30") as server:
        browser.get(server.url)
        wait(browser, lambda: "30" in text(browser, "audit"))
        assert (text(browser, "found"), text(browser, "labelled")) == ("6", "8")
        browser.find_element("id", "no").click()
        wait(browser, lambda: "29" in text(browser, "audit"))
    audit = pl.read_csv(path).drop_nulls("audit_chance")
    assert audit.height == 30 and audit["label"].null_count() == 29


def test_only_the_page_itself_can_write(tmp_path):
    with labelling(tmp_path, "--describe=stolen by a thief") as server:
        answer = {"row": ask(server, "/row")[1]["row"], "answer": "yes"}
        for headers in (
            {"Content-Type": "text/plain"},
            JSON | {"Origin": "http://other.test"},
            JSON | {"Sec-Fetch-Site": "cross-site"},
            JSON | {"Host": "other.test"},
        ):
            assert ask(server, "/answer", answer, **headers)[0] == ask(server, "/undo", {}, **headers)[0] == 403
        assert ask(server, "/row", Host="other.test")[0] == 403
        for body in ("{", [], {"row": "1", "answer": "yes"}, answer | {"answer": "maybe"}):
            assert ask(server, "/answer", body, **JSON)[0] == 422
        assert not (tmp_path / "labels.csv").exists()
        for _ in range(2):  # The second is stale.
            assert ask(server, "/answer", answer, **JSON)[1]["finds"] == [True]
    assert pl.read_csv(tmp_path / "labels.csv").row(0)[:3] == (answer["row"], POOL["id"][answer["row"] - 1], "yes")


def test_the_next_row_never_waits_for_a_retraining(tmp_path, monkeypatch):
    examples(TRUTH).write_csv(path := tmp_path / "labels.csv")
    session, release, timeouts = session_of(path), Event(), []
    monkeypatch.setattr(session, "_retrain", lambda: release.wait(120) or timeouts.append(release.set()))
    for _ in range(sessions.ROWS_AHEAD + 5):
        session.answer(row := session.view().row, bool(TRUTH[row - 1]))
    release.set()
    assert not timeouts and pl.read_csv(path)["row"].n_unique() == sessions.ROWS_AHEAD + 10


def test_an_unfinished_audit_goes_on_and_other_programs_lines_are_kept(tmp_path):
    examples(TRUTH).write_csv(path := tmp_path / "labels.csv")
    first = session_of(path, 10)
    first.answer(first.view().row, False)
    first.answer(skipped := first.view().row, None)
    second = session_of(path, 10)
    assert (second.view().row, second.view().audit_left) == (skipped, 9)
    path.write_text(path.read_text() + "800,no,,\n")
    second.answer(skipped, True)
    assert pl.read_csv(path).drop_nulls("label")["row"][-2:].to_list() == [skipped, 800]


def test_an_answer_that_cannot_be_saved_is_not_counted(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    examples(TRUTH).write_csv(path := folder / "labels.csv")
    session = session_of(path)
    before = session.view()
    folder.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="Cannot write"):
        session.answer(before.row, True)
    assert session.view() == before
