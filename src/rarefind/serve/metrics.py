"""What the server counts, for Prometheus."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
# Any other path is counted as "other", so that clients cannot make new series.
PATHS = ("/", "/predict", "/labels", "/health", "/metrics", "/openapi.json")


class ServerMetrics:
    def __init__(self, labels: Iterable[object]) -> None:
        self.registry = registry = CollectorRegistry()
        self._requests = Counter("rarefind_requests", "Requests answered.", ["path", "status"], registry=registry)
        self._seconds = Histogram("rarefind_predict_seconds", "Time to answer.", buckets=SECONDS, registry=registry)
        rows = Counter("rarefind_predictions", "Rows scored, by their prediction.", ["prediction"], registry=registry)
        self._predictions = {label: rows.labels(label) for label in labels} | {None: rows.labels("")}

    def count_prediction(self, prediction: object) -> None:
        """A row counts under each of its tags. An undecided or untagged row has an empty label."""
        for label in (prediction or [None]) if isinstance(prediction, list) else [prediction]:
            self._predictions[label].inc()

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self._requests.labels(path if path in PATHS else "other", status).inc()
        if path == "/predict":
            self._seconds.observe(seconds)
