"""Debian's neovim, set up as the manual says."""

import support
from luajit_support import MODULES, ask, manuals_lines, path_of, spans_of

PLUGIN = """
local timeline = require "timeline"

local function count_words()
  local stop, words = os.clock() + 0.25, 0
  while os.clock() < stop do
    for _, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, false)) do
      for _ in line:gmatch("%S+") do words = words + 1 end
    end
  end
end

local function load_slowly()
  local stop, sum = os.clock() + 0.1, 0
  while os.clock() < stop do
    for i = 1, 1e5 do
      sum = sum + i % 7
    end
  end
end
load_slowly()

vim.api.nvim_create_autocmd("BufWritePre", {callback = function()
  timeline.call("On save", count_words)
end})
vim.api.nvim_create_user_command("Fail", function()
  timeline.span("Left open")
  error("on purpose")
end, {})

-- Time in the editor's own C code comes just before this.
vim.api.nvim_create_user_command("Quit", function()
  coroutine.wrap(function()
    local self = coroutine.running()
    vim.defer_fn(function() coroutine.resume(self) end, 30)
    timeline.call("Wait", coroutine.yield)
    vim.cmd("quitall")
  end)()
end, {})
"""


class Neovim(support.TestCase):
    def test_a_trigger_catches_a_slow_plugin(self):
        traces, text = self.directory / "traces", self.directory / "text"
        (self.directory / "init.lua").write_text(manuals_lines("lua", MODULES, traces) + PLUGIN)
        text.write_text("one two three\n" * 1000)
        commands = ("%s/two/2/", "silent! Fail", "write", "call map(range(300000), 'v:val * 2')", "Quit")
        result = support.run(
            support.require("nvim"), "--headless", "-n", "-i", "NONE", "-u", "init.lua", text,
            *(f"+{command}" for command in commands), cwd=self.directory, input="",
            env={f"XDG_{kind}_HOME": self.directory for kind in ("CONFIG", "DATA", "CACHE", "STATE")})
        self.assertNotIn("timeline", result.stderr)
        self.assertEqual(text.read_text(), "one 2 three\n" * 1000)

        (slow,) = ask("slowest", *traces.glob("trigger-*"), "--name", "On save")["operations"]
        self.assertGreater(slow["running_ns"], 0.2e9)
        self.assertIn("count_words", [frame["name"] for frame in slow["hottest_stack"]["frames"]])

        (ring,) = (path for path in traces.iterdir() if not path.name.startswith("trigger-"))
        spans = {span["name"]: span for span in spans_of(ring)}
        self.assertEqual(path_of(spans["On save"]), ("lua_pcall", "On save"))
        self.assertTrue(spans["Left open"]["args"]["unwound"])
        self.assertIn("on purpose", spans["Left open"]["around"][0]["args"]["error"])
        self.assertIn("init.lua:", "".join(span["args"]["place"] for span in spans_of(ring) if span["cat"] == "Compiler"))
        (wait,) = ask("slowest", ring, "--name", "Wait")["operations"]
        self.assertGreater(wait["suspended_ns"], 0.9 * wait["elapsed_ns"] - 5e6)

        # Nothing else in the plugin takes time, and the editor's is not charged to it.
        functions = [row for row in ask("report", "--of", "samples", ring)["spans"] if row["file"].endswith("init.lua")]
        seconds = {row["name"]: row["total_ns"] / 1e9 for row in functions}
        self.assertAlmostEqual(seconds["load_slowly"], 0.1, delta=0.05)
        self.assertAlmostEqual(seconds["count_words"], 0.25, delta=0.06)
        self.assertEqual([row for row in functions if row["line"] > 30 and row["total_ns"] > 0.03e9], [])
