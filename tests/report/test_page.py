import json
import re
import shlex
import string
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows
from rich.console import Console

import rarefind
from rarefind.decide.rule import Rule
from rarefind.evaluation.figures import performance_of
from rarefind.metrics.scores import Scored
from rarefind.model.file import load_model
from rarefind.notes import Note
from rarefind.report.formats import percent
from rarefind.report.results import results_page
from rarefind.report.terminal import grid, render_training
from rarefind.report.wording import PAGES
from rarefind.results.backtest import Backtest, Period
from rarefind.simulate import simulated_log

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

    return open_page


@pytest.fixture
def tickets(cli):
    """Row 8 is mislabelled, and holds the only mention of a name, a shop and an amount."""
    rng = np.random.default_rng(0)
    rare = rng.random(600) < 0.15
    rare[7] = True
    filler = [" ".join(rng.choice(["order", "parcel", "week", "please", "the", "my", "late"], 6)) for _ in rare]
    texts = [f"{words} {'lawyer' if is_rare else 'thanks'}" for words, is_rare in zip(filler, rare, strict=True)]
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
    text = re.sub("[0-9a-f]{32}", "", opened(payments_model.report(lang="ja"))("body").text)
    own = " ".join([*payments.columns, *payments["memo"].unique(), "fraud ok"])
    commands = "rarefind model set threshold predict explain show rows none entity delay XXH ID target positive epochs"
    assert set(re.findall("[A-Za-z]{2,}", text)) <= set(re.findall("[A-Za-z]+", f"{own} {commands}"))


def test_every_string_has_the_same_gaps_in_each_language():
    for path in PAGES.glob("*.toml"):
        for key, texts in tomllib.loads(path.read_text("utf-8")).items():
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
    assert "no history columns" not in Path("model.html").read_text("utf-8")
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


def test_a_percentage_never_rounds_to_nothing_or_to_everything():
    assert list(map(percent, (0, 0.00004, 0.5, 0.99996, 1, None))) == [
        "0%",
        "0.0040%",
        "50.0%",
        "99.9960%",
        "100%",
        "n/a",
    ]


def printed(renderable):
    console = Console(width=80)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()


@pytest.fixture(scope="module")
def log():
    return simulated_log(6_000)


@pytest.fixture(scope="module")
def log_model(log):
    return rarefind.Classifier(epochs=2, time="time").fit(log, "label")


@pytest.fixture(scope="module")
def many_model():
    """Fourteen classes with long names, of which the first is the largest."""
    rng = np.random.default_rng(0)
    y = np.maximum(rng.integers(-3, 14, 1_400), 0)
    X = pl.DataFrame({"a_column_with_a_very_long_name_" * 3: rng.normal(size=len(y)) + y})
    return rarefind.Classifier(epochs=2).fit(X, [f"a_class_with_a_rather_long_name_{k:02}" for k in y])


def test_a_new_threshold_keeps_the_language_the_test_and_the_cells(tickets, cli):
    tickets("--show-rows", "--lang", "ja", "--test", "tickets.csv")
    summary = json.loads(cli("threshold", "model.rarefind", "top=50%", "--out", "model.rarefind", "--json").out)
    fresh = json.loads(cli("evaluate", "model.rarefind", "tickets.csv", "--json").out)
    assert summary["test"]["metrics"]["confusion"] == fresh["metrics"]["confusion"] and fresh["metrics"]["errors"] > 100
    assert summary["options"]["goal"] == summary["test"]["goal"] == "top=0.5"
    page = Path("model.html").read_text("utf-8")
    assert 'lang="ja"' in page and "test-in-training" in page and "&lt;b&gt;zebediah&lt;/b&gt;" in page
    assert b"zebediah" not in Path("model.rarefind").read_bytes() and "<img" not in page

    cli("threshold", "model.rarefind", "f1", "--lang", "en", "--out", "other.rarefind")
    cli("threshold", "other.rarefind", "top=50%", "--out", "other.rarefind")
    again = Path("other.html").read_text("utf-8")
    assert 'lang="en"' in again and re.findall('class="cells".*', again) == re.findall('class="cells".*', page)
    assert "no language 'fr'" in cli("threshold", "model.rarefind", "f1", "--lang", "fr").err


@pytest.mark.parametrize("name", ["it's $HOME.rarefind", "-m.rarefind"])
def test_the_sliders_command_works_as_pasted(opened, cli, payments_model, name):
    from selenium.webdriver import Keys

    payments_model.save(name)
    assert cli("threshold", f"./{name}", "f1", "--out", f"./{name}").status == 0
    find = opened(Path(name).with_suffix(".html").read_text("utf-8"))
    find("#slider").send_keys(Keys.LEFT * 12)
    files, (program, *arguments) = set(Path().iterdir()), shlex.split(find("#command").text)
    assert program == "rarefind" and cli(*arguments).status == 0 and set(Path().iterdir()) == files
    confusion = np.array(load_model(Path(name)).provenance.report.metrics.confusion)
    assert confusion[:, 0].sum() == number(find("#alerts")) > np.array(payments_model.metrics_["confusion"])[:, 0].sum()


def test_controls_and_figures_agree_after_back(opened, browser, payments_model):
    from selenium.webdriver import Keys

    def state():
        return find("#slider").get_property("value"), find("#miss").get_property("value"), find("#cost").text

    find = opened(payments_model.report())
    at_first = state()
    find("#slider").send_keys(Keys.HOME, Keys.RIGHT * 60)
    find("#miss").send_keys("0")
    moved = state()
    browser.execute_script("addEventListener('unload', () => {})")  # Keeps the page out of the back/forward cache.
    browser.get("about:blank")
    browser.back()
    assert moved != at_first and state() in (at_first, moved)


def test_the_mean_says_what_it_leaves_out_and_the_slider_offers_every_class(opened, many_model):
    from selenium.webdriver.support.select import Select

    find, largest = opened(many_model.report()), many_model.classes_[0]
    assert f"leaves out the largest, “{largest}”" in find("#result").text
    picker = Select(find("#class"))
    assert sorted(option.text for option in picker.options) == list(many_model.classes_)
    picker.select_by_visible_text(largest)
    recall = many_model.metrics_["per_class"][0]["recall"]
    assert number(find("#recall")) == pytest.approx(100 * recall, abs=5) and find("#picked").get_attribute("points")


def test_curves_for_hundreds_of_classes_stay_small(many_model, tmp_path):
    many_model.save(tmp_path / "m")
    model, rng, classes = load_model(tmp_path / "m"), np.random.default_rng(0), 400
    labels = replace(model.decision.labels, values=list(range(classes)))
    decision = replace(model.decision, labels=labels, rare=list(range(1, classes)), rule=Rule.argmax(classes))
    scored = Scored(np.arange(4_000) % classes, rng.dirichlet(np.ones(classes), 4_000), *np.ones((2, 4_000)))
    curves = performance_of(decision, model.task.goal, scored).curves
    assert len(curves) == classes and all(curve.hits[-1] == 10 for curve in curves.values())
    page = results_page(replace(model.provenance.report, curves=curves))
    assert len(re.search('id="sweeps">(.*)', page)[1]) < 130 * classes


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_no_table_is_clipped_on_a_phone(opened, browser, log, log_model, many_model, lang):
    periods = [Period("2026-01-01 00:00", "2026-02-01 00:00", "", 10**6, 10**4, *[0.123] * 7, {})]
    results = [
        many_model,
        log_model.evaluate(log, "label", by=["channel", "time:month"], baseline="amount", top=5, per="day"),
        log_model.drift(log),
        Backtest("log.csv", "label", "time", "30d", "f1", periods, [], []),
    ]
    clipped = "return [...document.querySelectorAll('html, .scroll')].filter(e => e.scrollWidth > e.clientWidth).length"
    for result in results:
        opened(result.report(lang=lang), 390)
        assert browser.execute_script(clipped) == 0, type(result)


def test_a_split_by_time_promises_nothing_and_is_not_an_exercise(log_model, tmp_path):
    log_model.save(tmp_path / "m")
    summary = load_model(tmp_path / "m").provenance.report
    assert "Later rows may differ" in summary.report() and "expect it" not in summary.report()
    assert "on the latest rows" in replace(summary, notes=[]).report()
    assert "exercise" not in printed(render_training(summary))
    assert "exercise" in printed(render_training(replace(summary, exercise=summary.metrics)))


def test_history_columns_take_one_line_and_their_families_are_translated(log_model, tmp_path):
    log_model.save(tmp_path / "m")
    summary, family = load_model(tmp_path / "m").provenance.report, Note("hold-out")
    columns = summary.columns | {f"past.card.{window}": "number" for window in range(90)}
    summary = replace(summary, columns=columns, options={"entities": ["card"]}, importance={family: 1.0})
    page, shown = summary.report(lang="ja"), printed(render_training(summary))
    assert "<td>past.*</td>" in page and "<td>past.card" not in page and family.worded("ja") in page
    assert "past.*: 90 columns" in shown and "past.card" not in shown


def test_a_wide_table_in_a_terminal_cuts_no_figure():
    figures = [f"{number:,}" for number in range(1_000_000, 1_000_014)]
    shown = printed(grid(["name", *["a long heading"] * 14], [["first", *figures]]))
    assert re.findall(r"[\d,]+", shown) == figures and max(map(len, shown.splitlines())) <= 80
