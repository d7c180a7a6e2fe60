"""A service that the real SDK traces. For one request, it calls the command that it is given."""

import subprocess
import sys

from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

endpoint, *command = sys.argv[1:]
provider = TracerProvider(resource=Resource.create({"service.name": "front"}))
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
tracer = provider.get_tracer("caller")
with tracer.start_as_current_span("GET /checkout"), tracer.start_as_current_span("call the VM"):
    headers = {}
    propagate.inject(headers)
    subprocess.run([*command, headers["traceparent"]], check=True)
provider.shutdown()
