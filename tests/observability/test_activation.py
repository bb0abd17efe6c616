"""Each case has a process of its own, since providers are set once and imports stay."""

import subprocess
import sys
from pathlib import Path

import pytest

ASK = """
import sys
from langchain_routing import OrderedFailoverChatModel
from tests.fakes import fails, says

model = OrderedFailoverChatModel([fails(), says("up")])
assert model.invoke("hi").text == "up"
assert "langchain_routing.observability.otel" not in sys.modules
assert "langchain_routing.display" not in sys.modules
"""
NOT_INSTALLED = f"""
import sys
sys.modules["opentelemetry"] = None
{ASK}
"""
TRACES_SET_LATE = f"""
from opentelemetry import metrics, trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
{ASK}
provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
model.invoke("hi")
assert len(exporter.get_finished_spans()) == 2
"""
METRICS_ALONE = f"""
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider, export
{ASK}
reader = export.InMemoryMetricReader()
metrics.set_meter_provider(MeterProvider([reader]))
model.invoke("hi")
assert "routing.attempts" in reader.get_metrics_data().to_json()
"""


@pytest.mark.parametrize(
    "script", [NOT_INSTALLED, TRACES_SET_LATE, METRICS_ALONE], ids=["absent", "traces", "metrics"]
)
def test_nothing_is_imported_until_a_provider_is_set(script):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
