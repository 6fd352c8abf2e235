import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import polars as pl
import pytest
from servers import RAREFIND, ask, serving, shown

import rarefind

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

from rarefind.serve.request import MOST_BYTES, MOST_CHARACTERS, MOST_ROWS  # noqa: E402
from rarefind.serve.scorer import RowScorer  # noqa: E402

TOKEN = "made-up-for-this-test"
# Labels and a column name that would break a page or a metric if they were not kept as text.
ODD_LABEL, ODD_COLUMN = '<b>"spam"\\', "<img src=x>"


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
    with serving(path, token=TOKEN) as running:
        yield running


@pytest.fixture(scope="module")
def japanese(tmp_path_factory):
    """Its labels are 0 and 1, and a high x makes a 1."""
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    model = rarefind.Classifier(epochs=6, folds=2).fit(pl.DataFrame({"x": x}), (x + noise > 1.3).astype(int))
    model.save(path := tmp_path_factory.mktemp("serve") / "coded.rarefind")
    with serving(path, "--lang", "ja") as running:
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
        ("amount", True),
        ("amount", float("inf")),
        ("amount", "-Infinity"),
        ("amount", "1e999"),
        ("amount", 10**400),
        ("time", "2026-02-30"),
        ("kind", {"a": 1}),
        ("balance", ...),
        ("memo", "long"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_row_is_named_with_its_column(server, rows, column, value):
    bad = rows[0] | {column: "x" * (MOST_CHARACTERS + 1) if value == "long" else value}
    bad = {name: cell for name, cell in bad.items() if cell is not ...}
    for before in (0, 300):
        status, answer = ask(server, "/predict", {"rows": [*rows[:before], bad]})
        assert (status, answer["row"], answer["column"]) == (422, before, column)
        assert f"rows[{before}]" in answer["detail"]
        assert repr(column) in answer["detail"]


def test_a_json_number_beyond_any_float_is_no_amount(server, rows):
    body = json.dumps({"rows": [rows[0] | {"amount": 12345.5}]}).replace("12345.5", "1e999")
    status, answer = ask(server, "/predict", body)
    assert (status, answer["column"]) == (422, "amount")


def test_an_answer_carries_the_rows_id_and_the_models(server, model_file, payments_model, rows):
    bare = {column.name: rows[0][column.name] for column in payments_model.model_.inputs}
    name = RowScorer(payments_model.model_).id_column
    answers = ask(server, "/predict", {"rows": [bare | {name: "Tx-1"}, bare | {name: 7}, bare]})[1]["rows"]
    assert [answer["id"] for answer in answers] == ["Tx-1", 7, None]
    assert {answer["model"] for answer in answers} == {rarefind.load(model_file).model_.id}
    status, answer = ask(server, "/labels", {"rows": [{"id": 7, "label": "fraud"}]})
    assert (status, "--store" in answer["detail"]) == (404, True)


def test_nested_rows_are_flattened_as_in_training():
    values = np.random.default_rng(0).normal(size=(400, 3)).tolist()
    nested = [{"user": {"age": age}, "vector": vector} for age, *vector in values]
    model = rarefind.Classifier(epochs=1, folds=2).fit(pl.DataFrame(nested), [age > 1 for age, *_ in values])
    scorer, sent = RowScorer(model.model_), [nested[0], nested[1] | {"vector": [0.5]}]
    expected = model.predict_proba(pl.DataFrame(sent))
    np.testing.assert_allclose(scorer.probabilities(scorer.read(list(enumerate(sent)))), expected, atol=1e-6)


def test_errors_are_in_the_servers_language(japanese):
    bodies = [body for body, _ in MALFORMED.values()]
    bodies += [{"rows": [row]} for row in ({}, *({"x": cell} for cell in ("lots", [1], True, "9" * 50_001)))]
    answers = [ask(japanese, "/predict", body) for body in bodies] + [ask(japanese, "/", Host="rebound.example")]
    for status, answer in answers:
        assert status >= 400 and re.search("[ぁ-ん]", answer["detail"]), answer


# The server, with reasons that wait for a file to appear.
STALLING = """
import os, sys, time
from rarefind.cli import main
from rarefind.serve import scorer
explain, release = scorer.explain, sys.argv.pop(1)
def stalling(*arguments):
    print("explaining", flush=True)
    while not os.path.exists(release):
        time.sleep(0.01)
    return explain(*arguments)
scorer.explain = stalling
main()
"""


def test_reasons_hold_up_no_other_request(model_file, rows, tmp_path):
    command, release = [sys.executable, "-c", STALLING], tmp_path / "release"
    long = rows[0] | {"memo": "lunch " * 8_000 + "urgent please release today"}
    with ThreadPoolExecutor(1) as pool, serving(model_file, command=[*command, release]) as server:
        explained = pool.submit(ask, server, "/predict", {"rows": [long], "reasons": True})
        assert server.process.stdout.readline() == "explaining\n"
        assert [ask(server, "/predict", {"rows": rows[:count]})[0] for count in (1, 600)] == [200, 200]
        release.touch()
        assert explained.result()[1]["rows"][0]["reasons"]


def test_extreme_values_are_scored(server, rows):
    extremes = [float("nan"), float("inf"), 10**400, -1e308, True, "", "1,234.50"]
    batch = [rows[0] | {"kind": value, "memo": value, "id": value} for value in extremes]
    batch += [rows[0] | {"amount": value} for value in (float("nan"), -1e300, "", "1,234.50")]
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


def test_without_a_token_another_sites_page_cannot_post(server):
    for site, status in (("cross-site", 403), ("same-site", 403), ("same-origin", 200)):
        assert ask(server, "/predict", {"rows": []}, **{"Sec-Fetch-Site": site})[0] == status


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
scorer.explain = lambda model, typed, *_: int(typed["memo"][0])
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


def test_the_page_marks_an_alert_and_says_which_way_a_reason_pushes(japanese, browser):
    for x, label, verdict, way in (("3", "1", "アラート", "上げる"), ("-2", "0", "アラートなし", "下げる")):
        browser.get(japanese.url)
        shown(browser, "fields").find_element("name", "x").send_keys(f"{x}\n")
        assert (shown(browser, "prediction").text, shown(browser, "alert").text) == (label, verdict)
        assert f"「1」の確率を{way}" in shown(browser, "reasons").text


# Each answer waits in `held` until the test lets it go.
HOLD_ANSWERS = """
const send = window.fetch;
window.held = [];
window.fetch = async (path, options) => {
  const answer = await (await send(path, { ...options, signal: null })).json();
  await new Promise((release) => held.push(release));
  return { ok: true, status: 200, json: async () => answer };
};
"""
RELEASE = """
const [count, place, done] = arguments;
const timer = setInterval(() => {
  if (held.length < count) return;
  clearInterval(timer);
  held[place]();
  setTimeout(done, 20);
}, 10);
"""


def test_the_page_marks_an_edited_row_stale_and_drops_a_late_answer(japanese, browser):
    browser.get(japanese.url)
    (cell := shown(browser, "fields").find_element("name", "x")).send_keys("-2\n")
    assert shown(browser, "prediction").text == "0" and not browser.find_element("id", "stale").is_displayed()
    cell.clear()
    cell.send_keys("3")
    shown(browser, "stale")

    browser.execute_script(HOLD_ANSWERS)
    cell.send_keys("\n")
    shown(browser, "waiting")
    cell.send_keys("e-9")
    browser.execute_async_script(RELEASE, 1, 0)
    assert shown(browser, "prediction").text == "0" and shown(browser, "stale")
    cell.send_keys("\b\b\b\n")
    browser.execute_async_script(RELEASE, 2, 1)
    assert shown(browser, "prediction").text == "1" and not browser.find_element("id", "stale").is_displayed()


def test_on_a_phone_the_result_and_the_error_come_into_view(server, browser):
    def in_view(name):
        script = "const box = arguments[0].getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight"
        return browser.execute_script(script, shown(browser, name))

    phone = {"width": 390, "height": 500, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.get(server.url)
    shown(browser, "fields").find_element("name", "memo").send_keys("x" * 100)
    shown(browser, "score").click()
    assert in_view("prediction") and in_view("probabilities")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    browser.find_element("name", "time").send_keys("soon")
    shown(browser, "score").click()
    assert in_view("error")
