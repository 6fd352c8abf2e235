import json
import re
import string
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

import rarefind
from rarefind.report.formats import percent
from rarefind.report.wording import PAGES

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def opened(browser, tmp_path):
    def open_page(html, width=1200):
        (tmp_path / "opened.html").write_text(html, "utf-8")
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get((tmp_path / "opened.html").as_uri())
        assert browser.get_log("browser") == []
        return lambda selector: browser.find_element("css selector", selector)

    yield open_page
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.fixture
def tickets(cli):
    """Row 8 is mislabelled, and holds the only mention of a name, a shop and an amount."""
    rng = np.random.default_rng(0)
    rare = rng.random(600) < 0.15
    rare[7] = True
    filler = [" ".join(rng.choice(["order", "parcel", "week", "please", "the", "my", "late"], 6)) for _ in rare]
    texts = [f"{words} {'lawyer' if one else 'thanks'}" for words, one in zip(filler, rare, strict=True)]
    rows = pl.DataFrame(
        {
            MARKUP: pl.Series(texts).scatter(7, "lawyer lawyer says <b>zebediah</b>"),
            "shop": pl.Series(rng.choice(["a", "b"], 600)).scatter(7, "quixotic"),
            "[red]paid\x1b[2J": pl.Series(rng.lognormal(3, 1, 600).round(2)).scatter(7, 4321.87),
            "y": pl.Series(np.where(rare, "<i>苦情</i>", "ok")).scatter(7, "ok"),
        }
    )
    rows.write_csv("tickets.csv")
    return lambda *more: cli("train", "tickets.csv", "--target", "y", "--set", "epochs=6", *more)


def number(element):
    return float(element.text.replace(",", "").rstrip("%"))


def test_the_slider_starts_at_the_stored_threshold_and_moves_every_figure(opened, payments_model):
    from selenium.webdriver import Keys

    find, metrics = opened(payments_model.report()), payments_model.metrics_
    (hits, missed), (false_alarms, common) = metrics["confusion"]

    def figures():
        return [number(find(f"#{name}")) for name in ("alerts", "precision", "recall", "cost")]

    stored = [hits + false_alarms, 100 * metrics["precision"], 100 * metrics["recall"], 10 * missed + false_alarms]
    assert figures() == pytest.approx(stored, abs=0.06)
    assert number(find("#value")) == pytest.approx(payments_model.threshold_, rel=1e-3)
    find("#slider").send_keys(Keys.HOME)
    assert figures() == pytest.approx([12_000, (hits + missed) / 120, 100, false_alarms + common], abs=0.06)
    find("#alarm").send_keys(Keys.END, "0")
    assert figures()[3] == 10 * (false_alarms + common)
    find("#reset").click()
    assert figures()[:3] == pytest.approx(stored[:3], abs=0.06)


@pytest.mark.parametrize(("lang", "width"), [("en", 1200), ("en", 360), ("ja", 360)])
def test_the_page_has_every_section_loads_nothing_and_fits_the_window(opened, browser, payments_model, lang, width):
    page = payments_model.report(lang=lang)
    find = opened(page, width)
    for name in ("result", "threshold", "importance", "classes", "confusion", "calibration", "mistakes", "training"):
        assert find(f"#{name}").size["height"] > 100
    assert "payment_id" in find("#columns").text and find("#training .mark").is_displayed()
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert not re.search("https?:", page) and len(page) < 100_000


def test_the_japanese_page_has_no_english_but_the_users_own(opened, payments, payments_model):
    text = opened(payments_model.report(lang="ja"))("body").text
    own = " ".join([*payments.columns, *payments["memo"].unique(), "fraud ok"])
    commands = "rarefind threshold MODEL predict explain show rows"
    assert set(re.findall("[A-Za-z]{2,}", text)) <= set(re.findall("[A-Za-z]+", f"{own} {commands}"))


def test_every_string_has_the_same_gaps_in_each_language():
    for name in ("base", "results"):
        for key, texts in tomllib.loads((PAGES / f"{name}.toml").read_text("utf-8")).items():
            en, ja = ({gap for _, gap, *_ in string.Formatter().parse(texts[lang]) if gap} for lang in ("en", "ja"))
            assert en == ja, key


def test_users_text_stays_text_and_rows_show_only_on_request(tickets, opened, browser):
    result = tickets("--show-rows")
    assert "[red]paid\\x1b[2J" in result.out and "\x1b" not in result.out
    find = opened(Path("model.html").read_text("utf-8"))
    assert browser.find_elements("css selector", "img") == []
    assert MARKUP in find("#columns").text and "<i>苦情</i>" in find("#threshold .legend").text
    assert "<b>zebediah</b>" in find("#mistakes").text
    assert b"zebediah" not in Path("model.rarefind").read_bytes()


def test_neither_page_nor_model_spells_out_a_rare_word_or_value(tickets):
    summary = json.loads(tickets("--json").out)
    assert summary["mistakes"][0]["row"] == 8 and summary["words"][MARKUP]["<i>苦情</i>"][0] == "lawyer"
    for name in ("model.html", "model.rarefind"):
        assert not re.search(rb"zebediah|quixotic|4321\.87", Path(name).read_bytes())


def test_files_are_replaced_only_on_request_and_never_in_part(tickets, monkeypatch):
    Path("model.html").write_text("mine")
    assert json.loads(tickets("--json").out)["report"] == "model-2.html" and Path("model.html").read_text() == "mine"
    earlier = {path: path.read_bytes() for path in Path().iterdir()}
    assert "name of its own" in tickets("--out", "x.html").err
    assert "inputs" in tickets("--held-out", "tickets.csv").err
    assert ".parquet" in tickets("--held-out", "held.xlsx").err

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        assert "No space" in tickets("--out", "model-2.rarefind", "--seed", 1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == earlier
    tickets("--out", "model-2.rarefind")
    assert {path: path.read_bytes() for path in Path().iterdir()} == earlier, "one seed should give the same files"


def test_a_test_file_is_on_the_training_page(tickets):
    tickets("--test", "tickets.csv")
    assert "test-in-training" in Path("model.html").read_text("utf-8")


def test_a_loaded_model_gives_the_same_report_and_a_notebook_shows_it(payments_model, tmp_path, opened, browser):
    payments_model.save(tmp_path / "m.rarefind")
    report = rarefind.load(tmp_path / "m.rarefind").report(tmp_path / "m.html")
    assert report == payments_model.report() == (tmp_path / "m.html").read_text("utf-8")
    find = opened('<meta charset="utf-8">' + report._repr_html_())
    browser.switch_to.frame(find("iframe"))
    assert number(find("#alerts")) > 0
    browser.switch_to.default_content()


@pytest.mark.parametrize(("classes", "rows"), [(2, 2), (2, 5), (3, 4), (30, 900)])
def test_tiny_tables_and_many_classes_get_a_page(opened, classes, rows):
    y = np.arange(rows) % classes
    model = rarefind.Classifier(epochs=2).fit(np.random.default_rng(0).normal(size=(rows, 2)) + y[:, None] / 3, y)
    assert opened(model.report())("#result .lead").text.endswith(".")


def test_tiny_weights_still_count_as_rows():
    X, y, _ = logistic_rows(1500)
    model = rarefind.Classifier(epochs=4).fit(X, y, sample_weight=1e-7)
    assert "few-rare-rows" not in model.report() and model.summary_["curves"]["1"]["hits"][-1] > 0


def test_scoring_commands_import_neither_jax_nor_scikit_learn(cli, payments, payments_model):
    payments_model.save("m")
    payments[:500].write_csv("d.csv")
    script = """import sys
from rarefind.cli import app
for line in ("evaluate m d.csv", "predict m d.csv --top 3 --explain", "threshold m recall=0.5"):
    app(line.split(), standalone_mode=False)
print([name for name in ("jax", "sklearn") if name in sys.modules])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("[]\n")


def test_a_percentage_never_rounds_to_nothing_or_to_everything():
    assert list(map(percent, (0, 0.00004, 0.5, 0.99996, 1, None))) == [
        "0%",
        "0.0040%",
        "50.0%",
        "99.9960%",
        "100%",
        "n/a",
    ]
