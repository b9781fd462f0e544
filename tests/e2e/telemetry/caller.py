"""A program that is traced by OpenTelemetry's SDK: caller.py BELAYCTL SPANS_FILE."""

import base64
import json
import os
import subprocess
import sys

from google.protobuf.json_format import ParseDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.propagate import inject
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.sdk.trace import TracerProvider

belayctl, file = sys.argv[1:]
tracer, spans = TracerProvider().get_tracer("caller"), []
for name, command in [("read", "true"), ("think", None), ("write", "touch made")]:
    with tracer.start_as_current_span(name) as span:
        inject(carrier := {})
        if command:
            environment = {**os.environ, "TRACEPARENT": carrier["traceparent"]}
            subprocess.run([belayctl, "run", *command.split()], env=environment, check=True)
    spans.append(span)
with open(file, "wb") as out:
    out.write(encode_spans(spans).SerializeToString())


def plain(value):
    """OTLP's JSON differs from protobuf's only in that ids are hexadecimal."""
    ids = {key: value[key] for key in ("traceId", "spanId", "parentSpanId") if key in value}
    return value | {key: base64.b64encode(bytes.fromhex(it)).decode() for key, it in ids.items()}


printed = subprocess.check_output([belayctl, "telemetry", "export"])
request = ParseDict(json.loads(printed, object_hook=plain), ExportTraceServiceRequest())
names = {(it.context.trace_id, it.context.span_id): it.name for it in spans}
for span in request.resource_spans[0].scope_spans[0].spans:
    parent = (int.from_bytes(span.trace_id, "big"), int.from_bytes(span.parent_span_id, "big"))
    print(span.name, "under", names.get(parent))
