import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import rarefind
from rarefind.cli import main
from rarefind.simulate import simulated_payments

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the public data in ../shared, which is not part of the project")
    return folder


@pytest.fixture(scope="session")
def payments():
    return simulated_payments(12_000)


@pytest.fixture(scope="session")
def payments_model(payments):
    """A Classifier fitted on every kind of column. Tests share it, so they must not change it."""
    return rarefind.Classifier(epochs=8).fit(payments.drop("label"), payments["label"])


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, in an empty folder, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rarefind", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """Headless Chromium, as a Selenium driver. Open a page with `browser.get(path.as_uri())`."""
    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in flags + [f"--disable-{feature}" for feature in quiet] + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened
