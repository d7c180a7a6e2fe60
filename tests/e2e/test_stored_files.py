"""What release 0.2.0 stored must give every later release the answers that it gave."""

import json
import unittest

import cli_support
import support

STORED = support.ROOT / "tests/fixtures/version2-run"


class Stored(cli_support.TestCase):
    def answers(self, path):
        """Native frames are left out, since their names depend on this machine's files."""
        report = self.report(path)
        slowest = json.loads(self.timeline("slowest", path, "--name", "request", "--json").stdout)
        answers = {
            "events": report["events"], "losses": report["losses"],
            "origins": [[each["host"], each["tags"]] for each in report["origins"]],
            "causes": [each["name"] for each in report["causes"]],
            "open": [[each["name"], each["args"], each["duration_ns"]] for each in report["open"]],
            "covered": {each["stream"]: each["covered_ns"] for each in report["coverage"]},
            "time": cli_support.figures(report),
            "slowest": {key: value for key, value in slowest["operations"][0].items()
                        if key.endswith("_ns") or key == "args"}}
        for quantity, unit in (("samples", "total_ns"), ("live", "total_bytes")):
            rows = self.report(path, "--of", quantity, "--exclude-stream", "Native")["spans"]
            answers[quantity] = {row["name"]: [row["count"], row[unit]] for row in rows}
        return json.loads(json.dumps(answers))

    def test_each_file_gives_its_answers(self):
        expected = json.loads((STORED / "answers.json").read_text())
        self.assertEqual(sorted(expected), sorted(path.name for path in STORED.glob("*.gz")))
        for name, answers in expected.items():
            with self.subTest(name):
                self.assertEqual(self.answers(STORED / name), answers)

    def test_together_they_tell_what_the_script_did(self):
        whole = self.answers(STORED)
        self.assertEqual(whole["time"]["request"][0], 300)
        self.assertEqual(whole["slowest"]["args"], {"id": 200})
        self.assertIn(["poll", {"client": 7}], [each[:2] for each in whole["open"]])
        self.assertEqual(whole["origins"], [["web3", "release=1.4"]])
        self.assertGreater(whole["samples"]["render"][0], 0)
        self.assertGreater(whole["live"]["render"][1], 400000 * len("row 1"))


if __name__ == "__main__":
    unittest.main()
