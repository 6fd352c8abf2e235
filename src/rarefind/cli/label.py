from typing import Annotated, Any

from rarefind.cli import options
from rarefind.cli.groups import taking
from rarefind.cli.options import option
from rarefind.cli.suggest import SEARCH, PoolFile, open_search, searching


@taking(searching)
def label(
    data: PoolFile,
    count: Annotated[int, option("N", "How many rows an --audit draws.", SEARCH, min=1)] = 200,
    port: Annotated[int, option("N", "0 picks a free one.", None, min=0, max=65535)] = 8000,
    lang: options.Lang = "en",
    **given: Any,
) -> None:
    """Label the likeliest rows one at a time, on a page that learns as you go.

    \b
    Examples:
      rarefind label messages.csv --labels labels.csv --positive yes
      rarefind label messages.csv --describe "my card was stolen" --encoder Xenova/all-MiniLM-L6-v2
    """
    from rarefind.cli.console import say
    from rarefind.errors import needs_extra
    from rarefind.search.session import Session

    with needs_extra("serve"):
        from rarefind.serve.labelling import run_labelling

    def start() -> Session:
        return Session(open_search(data, given)[1], given["describe"], count * given["audit"], given["seed"])

    def announce(url: str) -> None:
        say(f"Label at {url} (Ctrl-C stops it). Each answer is saved to {given['labels']}.")

    run_labelling(start, port, announce, lang)
