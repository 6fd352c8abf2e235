"""A model and its report, which are named alike and are written together or not at all."""

from collections.abc import Iterable
from pathlib import Path

from rarefind.atomic import replacing
from rarefind.cli.options import check_output
from rarefind.errors import RarefindError
from rarefind.model.file import to_bytes
from rarefind.model.model import Model


def report_path(model: Path, inputs: Iterable[str | Path | None], others: Iterable[Path | None] = ()) -> Path:
    """The report's place beside the model, once it is clear that every output can be written."""
    inputs = list(inputs)
    check_output(model, inputs)
    report = model.with_suffix(".html")
    outputs = [path for path in (model, report, *others) if path]
    for path in outputs[1:]:
        check_output(path, inputs)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise RarefindError(f"Each output needs a name of its own, and they would be {', '.join(map(str, outputs))}.")
    return report


def save_with_report(model: Model, path: Path, page: str, report: Path) -> None:
    with replacing(path) as model_scratch:
        model_scratch.write_bytes(to_bytes(model))
        with replacing(report) as report_scratch:
            report_scratch.write_text(page, "utf-8")
