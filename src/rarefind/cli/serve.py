from typing import Annotated

from typer import Option

from rarefind.cli import options


def serve(
    model: options.ModelFile,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="RAREFIND_TOKEN", metavar="TEXT", help="Clients must send it as a bearer token.")
    ] = None,
    lang: options.Lang = "en",
) -> None:
    """Score rows over HTTP, with a page on which to try one.

    \b
    Example:
      rarefind serve fraud.rarefind --port 8000
      curl localhost:8000/predict --json '{"rows": [{"amount": 5200, "kind": "transfer"}], "reasons": true}'
    """
    from rarefind.cli.console import say
    from rarefind.errors import needs_extra
    from rarefind.model.file import load_model

    with needs_extra("serve"):
        from rarefind.serve.run import run_server
        from rarefind.serve.scorer import RowScorer

    scorer = RowScorer(load_model(model))
    run_server(scorer, host, port, token, lambda url: say(f"Serving {model} at {url} (Ctrl-C stops it)."), lang)
