"""The official decoder, for the Python that has it. Each line in is a request in hex, and each line
out is its spans in JSON."""

import json
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(attributes):
    pairs = {each.key: each.value.WhichOneof("value") and
             getattr(each.value, each.value.WhichOneof("value")) for each in attributes}
    assert len(pairs) == len(attributes) and "" not in pairs, "keys must be distinct, and not empty"
    return pairs


def spans_of(request):
    for process in request.resource_spans:
        resource = plain(process.resource.attributes)
        for scope in process.scope_spans:
            assert scope.spans, "a scope is empty"
            for span in scope.spans:
                assert len(span.trace_id) == 16 and len(span.span_id) == 8
                yield {"name": span.name, "trace": span.trace_id.hex(), "id": span.span_id.hex(),
                       "parent": span.parent_span_id.hex(), "flags": span.flags,
                       "start": span.start_time_unix_nano, "end": span.end_time_unix_nano,
                       "attributes": plain(span.attributes), "resource": resource,
                       "scope": scope.scope.name, "dropped_events": span.dropped_events_count,
                       "error": span.status.message if span.status.code == 2 else None,
                       "events": [[event.name, plain(event.attributes)] for event in span.events]}


for line in sys.stdin:
    decoded = ExportTraceServiceRequest.FromString(bytes.fromhex(line))
    size = decoded.ByteSize()
    decoded.DiscardUnknownFields()
    assert decoded.ByteSize() == size, "a field is unknown"
    print(json.dumps(list(spans_of(decoded))), flush=True)
