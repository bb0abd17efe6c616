"""Tells whether OpenTelemetry is set up, without importing it.

Other libraries import it unasked, and its public getters then read the environment on each call.
"""

from sys import modules


def has_provider() -> bool:
    """Say whether the application has set a tracer provider or a meter provider."""
    trace = modules.get("opentelemetry.trace")
    metrics = modules.get("opentelemetry.metrics._internal")
    # Should a release rename these, attempts go to the public API, which is only slower.
    return (trace is not None and getattr(trace, "_TRACER_PROVIDER", trace) is not None) or (
        metrics is not None and getattr(metrics, "_METER_PROVIDER", metrics) is not None
    )
