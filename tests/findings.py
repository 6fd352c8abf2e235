"""Reading a summary's checks."""

import re

from rarefind.report.wording import Wording


def codes(summary):
    """The codes of the checks. On the way, every check and note that a test meets must have a Japanese wording."""
    japanese = Wording("results", "ja")
    for sentence in [check["message"] for check in summary["checks"]] + summary["notes"]:
        assert not re.search(r"[A-Za-z]+ [a-z]+ [a-z]+", japanese.sentence(sentence)), sentence
    return [check["code"] for check in summary["checks"]]
