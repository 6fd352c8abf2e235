from pathlib import Path
from typing import Annotated

from rarefind.cli import options
from rarefind.cli.options import FREE, option
from rarefind.errors import needs_extra


def export(
    model: options.ModelFile,
    out: Annotated[Path | None, option("FILE", "The ONNX file.", None, show_default=FREE)] = None,
) -> None:
    """Write a model as one ONNX file, with its preprocessing, calibration and threshold.

    \b
    Example:
      rarefind export fraud.rarefind --out fraud.onnx
    """
    from rarefind.cli.console import say, working
    from rarefind.cli.outputs import check_output, free_name
    from rarefind.model.file import load_model

    with needs_extra("onnx"):
        from rarefind.export.graph import input_names, write_onnx

    out = out or free_name(model.stem, ".onnx")
    check_output(out, [model])
    fitted = load_model(model)
    with working():
        write_onnx(fitted, out)
    inputs = (f"{name} ({column.kind})" for name, column in zip(input_names(fitted), fitted.inputs, strict=True))
    say(f"Wrote {out}.")
    say(f"Inputs: {', '.join(inputs)}.")
    say(f"Outputs: probabilities (of {', '.join(map(str, fitted.decision.labels.values))}) and prediction.")
