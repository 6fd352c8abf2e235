from rarefind.cli import options


def evaluate(
    model: options.ModelFile,
    data: options.Data,
    weight: options.Weight = None,
    base_rate: options.BaseRate = None,
    as_json: options.Json = False,
) -> None:
    """Judge a model on a labelled file, at its stored threshold.

    \b
    Example:
      rarefind evaluate fraud.rarefind march.csv
    """
    from rarefind.cli.console import progress_bar, show
    from rarefind.data.table import open_table
    from rarefind.data.target import Target
    from rarefind.model.file import load_model
    from rarefind.pipeline.evaluate import evaluate as judge
    from rarefind.report.summary import to_json
    from rarefind.report.terminal import render_evaluation

    fitted = load_model(model)
    table = open_table(data, [fitted.target])
    with progress_bar() as progress:
        progress("Scoring", 0, None)
        summary = judge(fitted, table, Target(table.find(fitted.target), weight and table.find(weight)), base_rate)
    if as_json:
        print(to_json(summary))
    else:
        show(render_evaluation(summary))
