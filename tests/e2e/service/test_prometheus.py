"""A real Prometheus, set up by the text of docs/fleet.md, over processes that come and go."""

import json
import random
import re
import socket
import time
import urllib.parse

import scraping
import served
import support

PAGE = (support.ROOT / "docs/fleet.md").read_text()
PROCESSES = 50
GENERATIONS = 3


def file_on_page(name):
    return re.search(rf"```yaml\n(# {re.escape(name)}\n.*?)```", PAGE, re.DOTALL)[1]


def latest(part):
    """On a loaded machine the very last scrape may have timed out."""
    return f"last_over_time(timeline_operation_seconds_{part}[1h])"


class Prometheus(scraping.TestCase):
    def setUp(self):
        super().setUp()
        for name in ("prometheus.yml", "timeline-rules.yml"):
            (self.directory / name).write_text(file_on_page(name))

    def promtool(self, *arguments):
        support.run(scraping.prometheus_tool("promtool"), *arguments, cwd=self.directory)

    def test_the_pages_alert_fires_on_long_pauses_alone(self):
        def pauses(instance, below_bound):
            labels = f'instance="{instance}",program="shop",kind="span",stream="GC",name="Mark"'
            return [{"series": f'timeline_operation_seconds_bucket{{{labels},le="{bound}"}}',
                     "values": f"0+{count}x30"}
                    for bound, count in (("0.05", below_bound), ("0.1", 100), ("+Inf", 100))]

        test = {"interval": "1m", "input_series": pauses("slow", 90) + pauses("quick", 100),
                "promql_expr_test": [{
                    "expr": 'count by (instance) (ALERTS{alertstate="firing"})', "eval_time": "25m",
                    "exp_samples": [{"labels": '{instance="slow"}', "value": 1}]}]}
        (self.directory / "test.yml").write_text(
            json.dumps({"rule_files": ["timeline-rules.yml"], "tests": [test]}))
        self.promtool("check", "config", "prometheus.yml")
        self.promtool("test", "rules", "test.yml")

    def start_prometheus(self):
        target = urllib.parse.urlsplit(self.uri).netloc
        text, changes = re.subn(r"targets: \[.*\]", f'targets: ["{target}"]',
                                file_on_page("prometheus.yml").replace("15s", "250ms"))
        self.assertEqual(changes, 1)
        (self.directory / "prometheus.yml").write_text(text)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        server = self.started(served.Process(
            scraping.prometheus_tool("prometheus"), "--config.file=prometheus.yml",
            f"--web.listen-address={self.address}", "--storage.tsdb.path=data", cwd=self.directory))
        while "Server is ready" not in server.read_line(server.stderr):
            pass

    def query(self, expression):
        """The values by name."""
        question = urllib.parse.urlencode({"query": expression})
        answer = json.loads(served.get(f"http://{self.address}/api/v1/query?{question}").body)
        return {each["metric"].get("name"): float(each["value"][1])
                for each in answer["data"]["result"]}

    def test_counts_and_p99_match_lossless_recordings(self):
        self.start_agent()
        self.start_prometheus()
        chance = random.Random(1)

        def start():
            before, after = (f"work={chance.randrange(1, 400)}" for _ in range(2))
            more = ["fork", before, after] * (chance.random() < 0.2)
            return self.waiting_worker(before, "wait", *more, after,
                                       TIMELINE_OUT="runs/%p.timeline")

        (self.directory / "runs").mkdir()
        workers = [start() for _ in range(PROCESSES)]
        served.wait_until(lambda: self.query("timeline_agent_processes").get(None) == PROCESSES)
        for _ in range(GENERATIONS * PROCESSES):
            self.finish(workers.pop(chance.randrange(PROCESSES)))
            workers.append(start())
            time.sleep(0.01)
        for worker in workers:
            self.finish(worker)
        served.wait_until(lambda: self.query("timeline_agent_processes").get(None) == 0)

        rows = scraping.report_rows(self.directory / "runs")
        self.assertEqual(self.query(f"sum by (name) ({latest('count')})"),
                         {row["name"]: row["count"] for row in rows})
        p99 = self.query(f"histogram_quantile(0.99, sum by (name, le) ({latest('bucket')}))")
        bounds = {float(labels["le"])
                  for labels, _ in self.scrape().select("timeline_operation_seconds_bucket")}
        for row in rows:
            self.assertEqual(sum(bound < p99[row["name"]] * (1 - 1e-9) for bound in bounds),
                             sum(bound < row["p99_ns"] / 1e9 for bound in bounds), row)
        self.assertEqual(self.query("sum(resets(timeline_operation_seconds_bucket[1h]))"), {None: 0})
        self.assertEqual(self.query("count(count_over_time(timeline_operation_seconds_count[1h]))"),
                         {None: len(rows)})
        self.assertGreater(self.query("max(changes(timeline_operation_seconds_count[1h]))")[None], 1)
