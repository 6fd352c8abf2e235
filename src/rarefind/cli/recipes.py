from typing import Annotated

from typer import Argument


def recipes(name: Annotated[str | None, Argument(metavar="[NAME]", help="The recipe to print.")] = None) -> None:
    """List the recipes, or print one as a TOML file to edit.

    \b
    Examples:
      rarefind recipes
      rarefind recipes fraud-focal > mine.toml
    """
    from rarefind.recipe import load_recipe, preset_names

    if name:
        print(load_recipe(name).to_toml(), end="")
        return
    for preset in preset_names():
        print(f"{preset:16}{load_recipe(preset).about}")
