"""The manual's examples run as they are written, on the demo's log."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import rarefind
from rarefind.simulate import simulated_log

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in (
            "tutorial",
            "training",
            "splits",
            "evaluate",
            "decisions",
            "classes",
            "drift",
            "python",
            "export",
            "model-file",
        )
    ),
]
ROWS = 6_000


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    log, later = simulated_log(ROWS * 5 // 4, days=150, head=ROWS), simulated_log(ROWS * 5 // 4, days=150)[ROWS:]
    log.write_csv(folder / "payments.csv")
    later.write_csv(folder / "later.csv")
    log.drop("label").write_csv(folder / "unlabelled.csv")
    log.filter(label="fraud").select("payment_id").write_csv(folder / "chargebacks.csv")
    for name, use in {"old": ["channel"], "fraud": ["channel", "amount"]}.items():
        rarefind.Classifier(effort="quick", use=use).fit(log, "label").save(folder / f"{name}.rarefind")
    return folder


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, files, cli, monkeypatch):
    shutil.copytree(files, Path.cwd(), dirs_exist_ok=True)
    variables, ran = {}, 0
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, variables)
            ran += 1
            continue
        for command, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
            if command == "cd":
                monkeypatch.chdir(*words)
            elif command == "rarefind":
                done = cli(*words, *[f"--rows={ROWS}"] * (words[0] == "demo"))
                # 3 is a verdict, and no error.
                assert done.status in (0, 3), (words, done.err)
                ran += 1
    assert ran


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                    page.name,
                    anchor,
                )
