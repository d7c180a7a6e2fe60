"""Runs one file of end-to-end tests, and prints a line for each outcome for jobs.py to count."""

import os
import sys
import unittest


def main(path):
    sys.path[:0] = [os.path.dirname(path), "tests/e2e"]
    suite = unittest.defaultTestLoader.loadTestsFromName(os.path.basename(path).removesuffix(".py"))
    result = unittest.TextTestRunner(resultclass=Result, stream=sys.stdout).run(suite)
    print("\n" + "outcome: passed\n" * result.passed)
    print("outcome: failed\n" * (len(result.failures) + len(result.errors)))
    for test, reason in result.skipped:
        print(f"outcome: skipped NOT RUN: {test.id()}: {reason}")
    skipped_in_ci = result.skipped and os.environ.get("CI") == "true"
    return result.wasSuccessful() and (result.passed or result.skipped) and not skipped_in_ci


class Result(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1]) else 1)
