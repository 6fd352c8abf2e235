import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import rarefind
from rarefind.cli import main
from rarefind.simulate import simulated_payments

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
untimed = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=40, database=None, **untimed)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of every module imported so far, so examples would follow the order of tests.
pytest.MonkeyPatch().setattr(providers, "_get_local_constants", providers.Constants)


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
def chromium(tmp_path_factory):
    binary, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in flags + [f"--disable-{feature}" for feature in quiet] + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    """Headless Chromium, as a Selenium driver. Nothing is left of an earlier test's page, window size or log."""
    chromium.get("about:blank")
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    chromium.get_log("browser")
    return chromium
