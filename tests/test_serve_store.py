"""The server with a store, through HTTP."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from servers import RAREFIND, ask, serving, shown

import rarefind
from rarefind.history.decisions import read_decisions
from rarefind.history.reasons import families
from rarefind.simulate import simulated_log

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

from rarefind.serve.batching import Batcher  # noqa: E402

LOG = simulated_log(6000, days=60)
OLD, NEW = LOG[:4800], LOG[4800:]
ROWS = json.loads(NEW.drop("label").write_json())


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    """A model with history, the log before the new rows, and the scores that `predict` gives those."""
    folder = tmp_path_factory.mktemp("store")
    roles = {"time": "time", "id": "payment_id", "entities": ["card", "shop"], "label_delay": "7d"}
    columns = ["past.card.amount_ratio_7d", "past.card.count_1d", "past.shop.rate_7d", "past.shop.since_rare"]
    model = rarefind.Classifier(**roles, epochs=6, effort="quick", settings={"history.columns": columns})
    model.fit(OLD.drop("label"), OLD["label"])
    model.save(folder / "cards.rarefind")
    OLD.write_csv(folder / "old.csv")
    expected = model.predict_proba(NEW, history=OLD)[:, 0]
    return SimpleNamespace(model=model, path=folder / "cards.rarefind", log=folder / "old.csv", expected=expected)


@pytest.fixture(scope="module")
def server(cards, tmp_path_factory):
    """Tests share it, so each records rows of its own cards and shops."""
    store = tmp_path_factory.mktemp("store") / "live.db"
    with serving(cards.path, "--store", store, "--history", cards.log, "--lang", "ja") as running:
        yield SimpleNamespace(**vars(running), store=store)


def scores(server, rows, **options):
    status, answer = ask(server, "/predict", {"rows": rows, **options})
    assert status == 200, answer
    return [result["probabilities"]["fraud"] for result in answer["rows"]]


def kept(store):
    return pl.concat(read_decisions(store, "label").batches())


def own_rows(name, count):
    return [row | {"payment_id": f"{name}-{n}", "card": name, "shop": name} for n, row in enumerate(ROWS[:count])]


def test_a_replay_gives_predicts_scores_through_retries_trials_and_a_kill(cards, tmp_path):
    store, rng, got = ("--store", tmp_path / "live.db"), np.random.default_rng(0), {}

    def replay(server, start, end):
        while start < end:
            size = min(rng.choice([1, 1, 1, 5, 70]), end - start)
            places = rng.permutation(range(start, start + size)).tolist()
            rows = [ROWS[place] for place in places]
            scores(server, [ROWS[start] | {"payment_id": None, "amount": 1e4}], record=False)
            got.update(zip(places, first := scores(server, rows), strict=True))
            assert scores(server, rows) == first
            labels = NEW[places].select("payment_id", "label").to_dicts()
            assert all(result["matched"] for result in ask(server, "/labels", {"rows": labels})[1]["rows"])
            start += size

    for start, end in ((0, 600), (600, len(ROWS))):
        with serving(cards.path, *store, "--history", cards.log) as server:
            replay(server, start, end)
    np.testing.assert_allclose([got[place] for place in range(len(ROWS))], cards.expected, atol=1e-5)
    assert not np.allclose(cards.model.predict_proba(NEW.drop("label"), history=OLD)[:, 0], cards.expected, atol=1e-4)
    decisions = kept(store[1]).sort("payment_id")
    assert decisions.select("payment_id", "label").equals(NEW.select("payment_id", "label"))
    np.testing.assert_allclose(decisions["decision.p_fraud"], cards.expected, atol=1e-5)


def test_a_kill_under_load_loses_nothing_that_was_acknowledged(cards, tmp_path):
    store, acknowledged = tmp_path / "live.db", []

    def client(rows):
        with suppress(OSError, HTTPException):
            for row in rows:
                scores(server, [row])
                assert ask(server, "/labels", {"rows": [{"id": row["payment_id"], "label": "fraud"}]})[0] == 200
                acknowledged.append(row["payment_id"])
                if len(acknowledged) > 60:
                    server.process.kill()

    with ThreadPoolExecutor(4) as pool, serving(cards.path, "--store", store, "--history", "none") as server:
        list(pool.map(client, [ROWS[first::4] for first in range(4)]))
    assert 60 < len(acknowledged) < len(ROWS)
    assert set(acknowledged) <= set(kept(store).filter(label="fraud")["payment_id"])


def test_rows_that_arrive_together_share_a_call_and_a_bad_one_fails_alone():
    calls = []

    def inverses(numbers):
        calls.append(numbers)
        return [1 / number for number in numbers]

    async def together(numbers):
        return await asyncio.gather(*map(Batcher(inverses, 3), numbers), return_exceptions=True)

    *results, error, last = asyncio.run(together([1, 2, 4, 0, 5]))
    assert (results, type(error), last) == ([1, 0.5, 0.25], ZeroDivisionError, 0.2)
    assert calls == [[1, 2, 4], [0, 5], [0], [5]]


def test_many_clients_at_once_get_the_answers_that_a_retry_gives(server):
    rows = own_rows("crowd", 96)
    scores(server, own_rows("present", 1))  # A row just after the seed, or a later one that won the race is refused.
    with ThreadPoolExecutor(32) as pool:
        first = list(pool.map(lambda row: scores(server, [row])[0], rows))
    assert first == pytest.approx(scores(server, rows), abs=1e-6) and len(set(first)) > 50


def test_a_second_server_on_the_store_is_refused(cards, server):
    command = [*RAREFIND, "serve", cards.path, "--store", server.store, "--port", "0"]
    second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (second.returncode, second.stderr.startswith("Error: "), "server" in second.stderr) == (1, True, True)


def test_missing_history_stops_the_server_with_the_option_to_add(cli, cards, payments_model):
    payments_model.save("plain.rarefind")
    for arguments, advice in (
        ([cards.path], "--store live.db"),
        ([cards.path, "--history", cards.log], "--store live.db"),
        ([cards.path, "--store", "new.db"], "--history none"),
        (["plain.rarefind", "--store", "plain.db", "--history", cards.log], "--entity"),
    ):
        refused = cli("serve", *arguments, "--port", 0)
        assert (refused.status, advice in refused.err) == (1, True), refused.err


@pytest.mark.parametrize("cells", [{"payment_id": None}, {"payment_id": [1]}, {"time": None}, {"amount": "lots"}])
def test_a_bad_row_leaves_no_trace_of_its_request(server, cells):
    scores(server, own_rows("present", 1))
    *good, last = own_rows("absent", 100)
    status, answer = ask(server, "/predict", {"rows": [*good, last | cells]})
    assert (status, answer["row"], answer["column"]) == (422, 99, *cells)
    assert "absent" not in kept(server.store)["card"]


def test_an_id_cannot_name_two_rows_but_its_letter_case_counts(server):
    first, second = own_rows("twice", 2)
    scores(server, [first | {"payment_id": "aB3"}, second | {"payment_id": "Ab3"}])
    before, _, after = own_rows("bystander", 3)
    status, answer = ask(server, "/predict", {"rows": [after, before, second | {"payment_id": "aB3"}]})
    assert (status, answer["row"], answer["column"]) == (422, 2, "payment_id")
    assert "bystander" not in kept(server.store)["card"]


def test_a_label_may_come_first_be_taken_back_or_be_refused(server):
    def label(**cells):
        return ask(server, "/labels", {"rows": [{"payment_id": "early-0", **cells}]})

    assert label(label="FRAUD") == (200, {"rows": [{"id": "early-0", "matched": False}]})
    scores(server, own_rows("early", 1))
    assert kept(server.store).filter(card="early")["label"].to_list() == ["fraud"]
    assert label(label=None)[1]["rows"][0]["matched"]
    assert not kept(server.store).filter(card="early")["label"].item()
    for cells in ({}, {"label": "maybe"}, {"label": ["fraud"]}, {"label": "ok", "payment_id": ""}):
        assert label(**cells)[0] == 422


def test_the_schema_and_the_page_ask_for_raw_columns_and_the_page_records_nothing(server, browser):
    row = ask(server, "/openapi.json")[1]["components"]["schemas"]["Row"]
    assert {"payment_id", "time", "card", "shop", "amount"} <= set(row["required"]) <= set(ROWS[0])
    scores(server, own_rows("present", 1))
    before = len(kept(server.store))
    browser.get(server.url)
    for cell in shown(browser, "fields").find_elements("tag name", "input"):
        cell.send_keys(str((ROWS[0] | {"amount": 9000})[cell.get_attribute("name")]))
    shown(browser, "score").click()
    assert f"card {ROWS[0]['card']}" in shown(browser, "reasons").text
    assert len(kept(server.store)) == before


def test_reasons_and_importance_name_families_not_history_columns(cards, server):
    model = cards.model.model_
    by_name = families(model.scorer.history)
    assert set(by_name) <= set(model.reference.importance) <= {*by_name, *ROWS[0]}
    results = ask(server, "/predict", {"rows": ROWS[0] | {"amount": 9000}, "reasons": 20, "record": False})[1]["rows"]
    reasons = [reason for reason in results[0]["reasons"] if reason["column"] not in ROWS[0]]
    names = [reason["column"] for reason in reasons]
    assert names and len(set(names)) == len(names) and set(names) <= {name.worded("ja") for name in by_name}
    assert any(ROWS[0]["card"] in reason["value"] and "amount" in reason["value"] for reason in reasons)


def test_a_model_with_no_history_keeps_its_decisions_too(payments, payments_model, tmp_path):
    payments_model.save(model := tmp_path / "plain.rarefind")
    rows = json.loads(payments.drop("label").head(3).write_json())
    with serving(model, "--store", tmp_path / "plain.db") as server:
        first = scores(server, rows)
        assert scores(server, rows) == first
        assert ask(server, "/labels", {"rows": [{"id": rows[2]["payment_id"], "label": "fraud"}]})[1]["rows"][0][
            "matched"
        ]
    decisions = kept(tmp_path / "plain.db")
    assert decisions["decision.p_fraud"].to_list() == pytest.approx(first)
    assert [label or None for label in decisions["label"]] == [None, None, "fraud"]


def test_tags_are_served_explained_shown_and_kept(browser, tmp_path):
    rng, cues = np.random.default_rng(0), {"billing": "invoice", "delivery": "parcel", "login": "password"}
    tags = [[tag for tag in cues if rng.random() < 0.3] for _ in range(1500)]
    usual = ["please", "help", "today", "my", "again", "thanks", "hello", "team", "still", "wrong"]
    texts = [" ".join(rng.permutation([*rng.choice(usual, 6), *map(cues.get, row)])) for row in tags]
    model = rarefind.Classifier(folds=2).fit(pl.DataFrame({"text": texts}), tags)
    assert {tag: words[0] for tag, words in model.summary_["words"]["text"].items()} == cues
    model.save(tmp_path / "tags.rarefind")
    rows = [{"id": 1, "text": "hello my parcel invoice wrong again today team"}, {"id": 2, "text": "hello team thanks"}]
    with serving(tmp_path / "tags.rarefind", "--store", tmp_path / "tags.db") as server:
        both, neither = ask(server, "/predict", {"rows": rows, "reasons": 1})[1]["rows"]
        assert (both["prediction"], neither["prediction"]) == (["billing", "delivery"], [])
        assert both["reasons"][0]["value"] == cues[max(cues, key=both["probabilities"].get)]
        assert '{prediction="delivery"} 1' in ask(server, "/metrics")[1]
        labels = [{"id": 1, "label": ["billing", "login"]}, {"id": 2, "label": []}]
        assert ask(server, "/labels", {"rows": labels})[0] == 200
        assert ask(server, "/labels", {"rows": [{"id": 1, "label": ["billing", "other"]}]})[0] == 422
        browser.get(server.url)
        shown(browser, "fields").find_element("name", "text").send_keys(rows[0]["text"])
        shown(browser, "score").click()
        assert shown(browser, "prediction").text == "billing, delivery"
    decisions = kept(tmp_path / "tags.db")
    assert decisions.select("label", "decision.prediction").rows() == [
        ("billing|login", "billing|delivery"),
        ("|", "|"),
    ]
