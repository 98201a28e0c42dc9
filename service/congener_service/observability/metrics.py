"""Prometheus metrics, whose labels contain no client-supplied text."""

import os
from collections.abc import Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

_DURATION_BUCKETS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    """The request metrics of one process. Multiple workers aggregate theirs through files."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        requests = Counter(
            "congener_requests",
            "Completed requests.",
            ["method", "route", "status"],
            registry=self._registry,
        )
        durations = Histogram(
            "congener_request_duration_seconds",
            "The time from a request's headers to the end of its response.",
            ["method", "route"],
            buckets=_DURATION_BUCKETS_SECONDS,
            registry=self._registry,
        )
        self._requests, self._durations = cache(requests.labels), cache(durations.labels)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

    def record_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """Count a request and its duration. `route` is a template, such as `/v1/jobs/{id}`."""
        self._requests(method, route, status).inc()
        self._durations(method, route).observe(seconds)

    def render_metrics(self, compound_counts: Mapping[str, int], active_job_count: int) -> bytes:
        """Return every metric in Prometheus's text format."""
        jobs = GaugeMetricFamily("congener_unfinished_jobs", "Jobs in progress.", active_job_count)
        metrics = [*self._registry.collect(), _create_size_gauge(compound_counts), jobs]
        return generate_latest(_StaticCollector(metrics))


def render_library_metrics(compound_counts: Mapping[str, int]) -> bytes:
    """Return only the metrics with a `library` label. The others describe the whole service."""
    return generate_latest(_StaticCollector([_create_size_gauge(compound_counts)]))


def _create_size_gauge(compound_counts: Mapping[str, int]) -> Metric:
    gauge = GaugeMetricFamily("congener_compounds", "Compounds stored.", labels=["library"])
    for library, count in compound_counts.items():
        gauge.add_metric([library], count)
    return gauge


class _StaticCollector(list[Metric]):
    def collect(self) -> list[Metric]:
        return self
