"""Converting to OTLP and sending it, against a JSON export of the same trace."""

import http.server
import threading
from typing import Iterator

from cli import MILLION, record
from harness import Bench, Row, at_most


class Discarding(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def rows(bench: Bench) -> Iterator[Row]:
    server = bench.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Discarding))
    threading.Thread(target=server.serve_forever).start()
    bench.callback(server.shutdown)
    tiny, small, large = (record(bench, count, "timeline") for count in (8, MILLION // 10, MILLION))
    convert = bench.timeline, "convert", "-o", "-", "--format"
    send = bench.timeline, "send", "--endpoint", f"http://127.0.0.1:{server.server_port}"
    plain = {"no_proxy": "*", "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "none"}
    gzip = {**plain, "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip"}
    costs = bench.interleave(3, json=lambda: bench.cost(*convert, "json", large),
                             small=lambda: bench.cost(*convert, "otlp", small),
                             otlp=lambda: bench.cost(*convert, "otlp", large),
                             send=lambda: bench.cost(*send, large, env=plain),
                             gzip=lambda: bench.cost(*send, large, env=gzip),
                             start=lambda: bench.cost(*convert, "otlp", tiny),
                             tiny=lambda: bench.cost(*send, tiny, env=plain))
    time, memory = costs.field("cpu_seconds"), costs.field("peak_bytes")
    yield Row("Convert to OTLP, CPU for 1 million spans", time.median("otlp"), "s",
              time.ratio("otlp", "json"), "to JSON")
    yield Row("Convert to OTLP, growth in CPU", time.median("otlp"), "s",
              time.ratio("otlp", "small"), "100,000 spans", at_most(15))
    yield Row("Convert to OTLP, memory for each span", memory.median("otlp") / MILLION, "bytes")
    for title, case in ("Send", "send"), ("Send with gzip", "gzip"):
        yield Row(f"{title}, CPU for 1 million spans", time.median(case), "s",
                  time.ratio(case, "otlp"), "converting")
    yield Row("Send, CPU for 8 spans", time.median("tiny") * 1000, "ms",
              time.ratio("tiny", "start"), "converting")
