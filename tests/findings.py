"""Reading a summary's checks."""


def codes(summary):
    return [check["code"] for check in summary["checks"]]
