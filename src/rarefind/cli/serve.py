from pathlib import Path
from typing import Annotated

from typer import Option

from rarefind.cli import options
from rarefind.notes import check_language


def serve(
    model: options.ModelFile,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="RAREFIND_TOKEN", metavar="TEXT", help="Clients must send it as a bearer token.")
    ] = None,
    store: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the rows, labels and decisions in this SQLite file.")
    ] = None,
    history: Annotated[
        str | None, Option(metavar="LOG|none", help="The earlier rows that seed a new store. none starts it cold.")
    ] = None,
    lang: Annotated[
        str, Option(metavar="en|ja", callback=check_language, help="The language of the page and of the errors.")
    ] = "en",
) -> None:
    """Score rows over HTTP, with a page on which to try one.

    \b
    Examples:
      rarefind serve fraud.rarefind --port 8000
      curl localhost:8000/predict --json '{"rows": [{"amount": 5200, "kind": "transfer"}], "reasons": true}'
      rarefind serve cards.rarefind --store live.db --history payments.csv
      curl localhost:8000/labels --json '{"rows": [{"id": "t1042", "label": "fraud"}]}'
    """
    from rarefind.cli.console import say
    from rarefind.errors import needs_extra
    from rarefind.history.join import open_history
    from rarefind.model.file import load_model

    with needs_extra("serve"):
        from rarefind.serve.run import run_server
        from rarefind.serve.scorer import RowScorer

    scorer = RowScorer(load_model(model))
    log = open_history(history, [column.name for column in scorer.sources])

    def announce(url: str) -> None:
        for note in getattr(log, "notes", ()):
            say(f"Note: {note}", "dim")
        say(f"Serving {model} at {url} (Ctrl-C stops it).")

    run_server(scorer, host, port, token, announce, lang, store=store, history=log)
