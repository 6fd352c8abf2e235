import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import rarefind

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

from rarefind.serve.request import MOST_BYTES, MOST_CHARACTERS, MOST_ROWS  # noqa: E402

TOKEN = "made-up-for-this-test"
RAREFIND = [sys.executable, "-m", "rarefind"]
# Labels and a column name that would break a page or a metric if they were not kept as text.
ODD_LABEL, ODD_COLUMN = '<b>"spam"\\', "<img src=x>"


@contextmanager
def serving(path, token="", command=RAREFIND):
    """The real server, in a process of its own, on a free loopback port."""
    arguments = [*command, "serve", str(path), "--port", "0"]
    environment = os.environ | {"RAREFIND_TOKEN": token}
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as run:
        try:
            line = run.stdout.readline()
            assert (found := re.search(r"http://127\.0\.0\.1:(\d+)", line)), line + run.stdout.read()
            yield SimpleNamespace(process=run, url=found[0], port=int(found[1]))
        finally:
            run.kill()


def ask(server, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        body = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        text = response.read().decode()
    return response.status, json.loads(text) if "json" in response.headers["content-type"] else text


@pytest.fixture(scope="module")
def model_file(payments_model, tmp_path_factory):
    payments_model.save(path := tmp_path_factory.mktemp("serve") / "payments.rarefind")
    return path


@pytest.fixture(scope="module")
def server(model_file):
    with serving(model_file) as running:
        yield running


@pytest.fixture(scope="module")
def locked(payments, tmp_path_factory):
    texts = payments.select(pl.col("memo").alias(ODD_COLUMN)).head(1500)
    labels = np.where(texts[ODD_COLUMN].str.contains("gym"), ODD_LABEL, "ok")
    rarefind.Classifier(folds=2).fit(texts, labels).save(path := tmp_path_factory.mktemp("serve") / "text.rarefind")
    with serving(path, TOKEN) as running:
        yield running


@pytest.fixture(scope="module")
def rows(payments):
    return json.loads(payments.head(600).write_json())


@pytest.fixture(scope="module")
def suspect(rows):
    return rows[0] | {"kind": "transfer", "amount": 5200, "balance": 5200, "memo": "urgent please release today"}


@pytest.mark.parametrize("count", [0, 1, 2, 600])
def test_rows_get_the_offline_scores_in_order(server, payments_model, payments, rows, count):
    status, answer = ask(server, "/predict", {"rows": rows[:count]})
    assert (status, len(answer["rows"])) == (200, count)
    assert [row["prediction"] for row in answer["rows"]] == payments_model.predict(payments.head(600))[:count].tolist()
    expected = payments_model.predict_proba(payments.head(600))[:count, 0]
    np.testing.assert_allclose([row["probabilities"]["fraud"] for row in answer["rows"]], expected, atol=1e-5)


def test_reasons_come_on_request(server, suspect, rows):
    assert "reasons" not in ask(server, "/predict", {"rows": suspect})[1]["rows"][0]
    for batch in ([suspect], [suspect, *rows[:10]]):
        result = ask(server, "/predict", {"rows": batch, "reasons": 2})[1]["rows"][0]
        assert (result["prediction"], len(result["reasons"])) == ("fraud", 2)
        assert {reason["column"] for reason in result["reasons"]} <= {"amount", "balance", "memo", "kind"}


@pytest.mark.parametrize(
    "column, value",
    [
        ("amount", "lots"),
        ("amount", [1]),
        ("time", "2026-02-30"),
        ("kind", {"a": 1}),
        ("balance", ...),
        ("memo", "long"),
    ],
)
def test_a_bad_row_is_named_with_its_column(server, rows, column, value):
    bad = rows[0] | {column: "x" * (MOST_CHARACTERS + 1) if value == "long" else value}
    bad = {name: cell for name, cell in bad.items() if cell is not ...}
    for before in (0, 300):
        status, answer = ask(server, "/predict", {"rows": [*rows[:before], bad]})
        assert (status, answer["row"], answer["column"]) == (422, before, column)
        assert f"rows[{before}]" in answer["detail"]
        assert repr(column) in answer["detail"]


def test_extreme_values_are_scored(server, rows):
    extremes = [float("nan"), float("inf"), 10**400, -1e308, True, "", "1,234.50"]
    batch = [rows[0] | {"amount": value, "kind": value, "memo": value} for value in extremes]
    status, answer = ask(server, "/predict", {"rows": batch, "reasons": True})
    assert status == 200
    assert all(0 <= row["probabilities"]["fraud"] <= 1 for row in answer["rows"])


MALFORMED = {
    "empty": (b"", 400),
    "cut off": (b'{"rows": [{"a"', 400),
    "not UTF-8": (b'{"rows": ["\xff"]}', 400),
    "half a surrogate": (b'{"rows": [{"memo": "\\ud800"}]}', 400),
    "deeply nested": (b'{"rows": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", 400),
    "no rows": ({"amount": 1}, 422),
    "a bare list": ([1], 422),
    "a row that is no object": ({"rows": [7]}, 422),
    "a misspelt field": ({"rows": [], "reason": True}, 422),
    "odd reasons": ({"rows": [], "reasons": "yes"}, 422),
    "too many rows": ({"rows": [{}] * (MOST_ROWS + 1)}, 413),
    "too many to explain": ({"rows": [{}] * 101, "reasons": True}, 413),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_request_is_refused_with_a_cause(server, case):
    body, expected = MALFORMED[case]
    status, answer = ask(server, "/predict", body)
    assert (status, list(answer)[0]) == (expected, "detail")


def test_the_size_limit_holds_for_stated_and_chunked_bodies(server):
    assert ask(server, "/predict", b"", **{"Content-Length": str(MOST_BYTES + 1)})[0] == 413
    assert ask(server, "/predict", iter([b" " * MOST_BYTES, b" "]))[0] == 413
    assert ask(server, "/predict", iter([b'{"rows"', b": []}"])) == (200, {"rows": []})


def test_many_clients_at_once_each_get_their_own_answer(server, payments_model, payments, rows):
    expected = payments_model.predict_proba(payments.head(600))[:, 0]

    def client(number):
        span = slice(number, number + (1, 1, 5, 300)[number % 4])
        if number % 10 == 0:
            return ask(server, "/predict", {"rows": [{}]})[0] == 422
        answer = ask(server, "/predict", {"rows": rows[span]})[1]
        return np.allclose([row["probabilities"]["fraud"] for row in answer["rows"]], expected[span], atol=1e-5)

    with ThreadPoolExecutor(32) as pool:
        assert all(pool.map(client, range(96)))


def test_the_schema_is_made_from_the_columns(server, payments_model):
    row = ask(server, "/openapi.json")[1]["components"]["schemas"]["Row"]
    kinds = {name: kind for name, kind in payments_model.columns_.items() if kind != "ignored"}
    assert {name: cell["x-kind"] for name, cell in row["properties"].items()} == kinds
    assert row["required"] == list(kinds)
    assert "transfer" in row["properties"]["kind"]["examples"]


def test_metrics_count_requests_and_predictions(server, suspect):
    def read():
        lines = [line.rpartition(" ") for line in ask(server, "/metrics")[1].splitlines() if line[0] != "#"]
        return {series: float(value) for series, _, value in lines}

    before = read()
    ask(server, "/predict", {"rows": [suspect] * 3})
    ask(server, "/made-up-path")
    grown = {series: value - before.get(series, 0) for series, value in read().items()}
    assert grown['rarefind_predictions_total{prediction="fraud"}'] == 3
    assert grown['rarefind_requests_total{path="/predict",status="200"}'] == 1
    assert grown['rarefind_requests_total{path="other",status="404"}'] == 1
    assert grown['rarefind_predict_seconds_bucket{le="+Inf"}'] == grown["rarefind_predict_seconds_count"] == 1


def test_without_a_token_only_loopback_names_are_answered(server):
    for host in ("localhost", f"127.0.0.1:{server.port}", "[::1]:8000"):
        assert ask(server, "/health", Host=host) == (200, {"status": "ok"})
    for host in ("rebound.example", "127.0.0.1.example", "localhost.example:80"):
        assert ask(server, "/openapi.json", Host=host)[0] == 403


def test_another_address_is_refused_without_a_token_before_any_socket_opens(cli, model_file, monkeypatch):
    monkeypatch.delenv("RAREFIND_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("A socket was opened."))
    for host in ("0.0.0.0", "::", "", "scoring.example"):
        refused = cli("serve", model_file, "--host", host)
        assert (refused.status, "needs a token" in refused.err) == (1, True)
    assert "no spaces" in cli("serve", model_file, "--token", " ").err


def test_a_port_in_use_is_named(server, model_file):
    second = subprocess.run(
        [*RAREFIND, "serve", model_file, "--port", str(server.port)], capture_output=True, text=True
    )
    assert (second.returncode, second.stderr.startswith("Error: Cannot listen")) == (1, True)


def test_a_token_guards_all_that_tells_of_the_model(locked):
    request_body = {"rows": [{ODD_COLUMN: "monthly gym fee"}]}
    for header in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x"):
        for path, body in (("/predict", request_body), ("/metrics", None), ("/openapi.json", None)):
            assert ask(locked, path, body, Authorization=header)[0] == 401
    assert ask(locked, "/health")[0] == 200
    assert "spam" not in ask(locked, "/")[1]
    signed = {"Authorization": f"Bearer {TOKEN}", "Host": "scoring.example"}
    assert ask(locked, "/predict", request_body, **signed)[1]["rows"][0]["prediction"] == ODD_LABEL
    assert r'{prediction="<b>\"spam\"\\"} 1' in ask(locked, "/metrics", **signed)[1]


# The server, with a fault whose message quotes the row.
FAULTY = """
from rarefind.cli import main
from rarefind.serve import scorer
scorer.explain = lambda model, typed, top: int(typed["memo"][0])
main()
"""


def test_sigterm_finishes_an_open_request_and_the_log_holds_no_row(model_file, rows):
    row = rows[0] | {"memo": "confidential"}
    body = json.dumps({"rows": [row] * 300}).encode()
    with serving(model_file, command=[sys.executable, "-c", FAULTY]) as server:
        assert ask(server, "/predict?confidential", {"rows": [row | {"amount": "confidential"}]})[0] == 422
        assert ask(server, "/predict", {"rows": [row], "reasons": True})[0] == 500
        idle, busy = (HTTPConnection("127.0.0.1", server.port, timeout=60) for _ in range(2))
        with closing(idle), closing(busy):
            busy.request("POST", "/predict", body[:100], {"Content-Length": str(len(body))})
            idle.request("GET", "/health")
            idle.getresponse().read()
            server.process.send_signal(signal.SIGTERM)
            assert idle.sock.recv(1) == b""  # It has begun to stop.
            busy.send(body[100:])
            assert len(json.load(busy.getresponse())["rows"]) == 300
        log = server.process.communicate(timeout=60)[0]
        assert server.process.returncode == 0
    assert "ValueError while answering" in log
    assert "confidential" not in log


def shown(browser, name):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 30, 0.05).until(lambda _: browser.find_element("id", name).is_displayed())
    return browser.find_element("id", name)


def test_the_page_scores_a_typed_row_and_points_at_a_bad_cell(server, browser, suspect):
    browser.get(server.url)
    shown(browser, "score")
    for name in ("time", "kind", "amount", "balance", "memo"):
        browser.find_element("name", name).send_keys(str(suspect[name]))
    shown(browser, "score").click()
    assert shown(browser, "prediction").text == "fraud"
    assert "%" in shown(browser, "probabilities").text
    assert re.search("amount = 5200|balance = 5200|memo = ", shown(browser, "reasons").text)

    browser.find_element("name", "amount").send_keys(" or so\n")
    assert "'amount'" in shown(browser, "error").text
    assert browser.find_element("name", "amount").get_attribute("aria-invalid") == "true"
    browser.get_log("browser")  # The refusal is logged there, and later tests share the browser.


def test_the_page_asks_for_the_token_and_keeps_names_as_text(locked, browser):
    browser.get(locked.url)
    shown(browser, "token").send_keys("wrong\n")
    assert "not this server's token" in shown(browser, "error").text
    shown(browser, "token").clear()
    shown(browser, "token").send_keys(f"{TOKEN}\n")
    shown(browser, "fields").find_element("tag name", "textarea").send_keys("monthly gym fee")
    shown(browser, "score").click()
    assert shown(browser, "prediction").text == ODD_LABEL
    assert f"{ODD_COLUMN} = " in shown(browser, "reasons").text
    assert not browser.find_elements("css selector", "main img, main b")
    browser.get_log("browser")
