"""The README's first command."""

import pathlib
import re
import unittest

import support


class Demo(unittest.TestCase):
    def test_its_trace_imports_with_nested_spans_and_it_ends_with_causes(self):
        output = support.run(support.ROOT / "tools/demo", timeout=600).stdout
        trace = pathlib.Path(re.search(r"^The trace is (.+)", output, re.MULTILINE)[1])
        self.assertEqual(support.trace_health(trace)["unfinished_slices"], 0)
        nested = support.trace_sql(trace, "select distinct category from slice where depth > 0")
        self.assertLessEqual({"GC", "Compiler"}, {row["category"] for row in nested})
        self.assertRegex(output, r"route: /search}\n +suspended ")
        self.assertRegex(output, r"(?s)Still open, or abandoned\n.*route: /poll")
