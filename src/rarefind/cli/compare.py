from typing import Annotated, Any

from rarefind.cli import options
from rarefind.cli.groups import learning, reading, taking
from rarefind.cli.options import LEARNING, Texts, option


@taking(learning, reading)
def compare(
    data: options.Data,
    recipe: Annotated[
        Texts, option("NAME|FILE", "A preset or a TOML file. The first is the baseline.", LEARNING)
    ] = None,
    vary: Annotated[Texts, option("KEY=A,B", "Try each of these values of a setting.", LEARNING)] = None,
    seeds: Annotated[int, option("N", "How many seeds to train each recipe with.", LEARNING, min=1, max=100)] = 3,
    report: options.PagePath = None,
    lang: options.Lang = "en",
    **given: Any,
) -> None:
    """Train several recipes on the same rows and seeds, and say which differences are more than noise.

    \b
    Examples:
      rarefind compare payments.csv --target is_fraud --recipe fraud-plain --recipe fraud-focal
      rarefind compare payments.csv --target is_fraud --vary loss.gamma=0,1,2
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.recipe import parse_setting
    from rarefind.report.comparison import render_comparison
    from rarefind.training.compare import compare as compare_recipes
    from rarefind.training.variants import parse_sweeps, variants

    given |= {"data": data, "recipe": recipe}
    changes = dict(map(parse_setting, given["settings"] or []))
    recipes = variants(recipe or [], parse_sweeps(vary or []), changes, given["effort"])
    report = report or outputs.free_name("comparison", ".html")
    outputs.check_output(report, inputs.files_of(given))
    table, job = inputs.job_of(given)
    with console.working(given["cluster"]):
        if given["cluster"] is None:
            inputs.load_jax_meanwhile()
        summary = compare_recipes(table, job, recipes, seeds)
    summary.report(report, lang=lang)
    console.conclude(
        summary, render_comparison(summary), given["as_json"], f"The curves are in {report}.", report=report
    )
