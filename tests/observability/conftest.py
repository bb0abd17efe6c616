import pytest
from opentelemetry import trace
from opentelemetry.metrics import _internal as metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


class Sdk:
    """The real SDK, exporting to memory."""

    def __init__(self):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracers = TracerProvider(shutdown_on_exit=False)
        self.tracers.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.meters = MeterProvider([self.reader], shutdown_on_exit=False)
        self.span = self.tracers.get_tracer("app").start_as_current_span

    @property
    def spans(self):
        spans = self.exporter.get_finished_spans()
        return [span for span in spans if span.instrumentation_scope.name == "langchain_routing"]

    def metrics(self):
        (resource,) = self.reader.get_metrics_data().resource_metrics
        scopes = [each for each in resource.scope_metrics if each.scope.name == "langchain_routing"]
        return {metric.name: metric for scope in scopes for metric in scope.metrics}

    def points(self, name):
        return self.metrics()[name].data.data_points


@pytest.fixture
def sdk(monkeypatch):
    # The public setters work once in a process; test_activation.py goes through them.
    sdk = Sdk()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", sdk.tracers)
    monkeypatch.setattr(metrics, "_METER_PROVIDER", sdk.meters)
    return sdk
