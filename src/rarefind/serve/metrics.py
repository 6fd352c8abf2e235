"""Counters, in Prometheus's text format. Only the event loop's thread touches them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
# Any other path is counted as "other", so that clients cannot make new series.
PATHS = ("/", "/predict", "/health", "/metrics", "/openapi.json")


class ServerMetrics:
    def __init__(self, labels: Sequence[object]) -> None:
        self._requests = Counter[tuple[str, int]]()
        self._predictions = dict.fromkeys(labels, 0)
        self._durations = [0] * (len(SECONDS) + 1)
        self._seconds = 0.0

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._requests[path if path in PATHS else "other", status] += 1
        if path == "/predict":
            self._durations[bisect_left(SECONDS, seconds)] += 1
            self._seconds += seconds

    def count_predictions(self, labels: Iterable[object]) -> None:
        for label in labels:
            self._predictions[label] = self._predictions.get(label, 0) + 1

    def text(self) -> str:
        requests = {f'{{path="{path}",status="{status}"}}': n for (path, status), n in sorted(self._requests.items())}
        predictions = {f'{{prediction="{_escaped(label)}"}}': n for label, n in self._predictions.items()}
        buckets = zip((*SECONDS, "+Inf"), accumulate(self._durations), strict=True)
        durations: dict[str, float] = {f'_bucket{{le="{top}"}}': n for top, n in buckets}
        durations |= {"_sum": self._seconds, "_count": sum(self._durations)}
        return (
            _family("requests_total", "counter", "Requests answered.", requests.items())
            + _family("predictions_total", "counter", "Rows scored, by their prediction.", predictions.items())
            + _family("predict_seconds", "histogram", "Time to answer /predict.", durations.items())
        )


def _family(name: str, kind: str, about: str, samples: Iterable[tuple[str, float]]) -> str:
    heading = f"# HELP rarefind_{name} {about}\n# TYPE rarefind_{name} {kind}\n"
    return heading + "".join(f"rarefind_{name}{series} {value}\n" for series, value in samples)


def _escaped(label: object) -> str:
    return "" if label is None else str(label).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
