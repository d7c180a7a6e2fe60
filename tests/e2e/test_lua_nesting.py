"""Each scenario is a script and the spans that Perfetto must show for it, in order, in timeline-lua
and in the stock interpreter. A span that was unwound is marked "!", and a piece of one that goes on
later "...". """

import functools
import textwrap
import unittest

import lua_support
import support

SCENARIOS = {
    "Lua and C calls": ("Calls", """
        local function inner() string.rep('x', 2) end
        local function outer() inner() inner() end
        outer()""", """
        outer
          inner
            string.rep
          inner
            string.rep"""),
    "an error unwinds to pcall": ("Calls", """
        local function fail() error('x') end
        local function middle() fail() end
        local function after() end
        pcall(middle)
        after()""", """
        pcall
          middle !
            fail !
              error !
        after"""),
    "a message handler runs above the error, and __close below it": ("Calls", """
        local function handler() end
        local function closer() end
        local guard = setmetatable({}, {__close = closer})
        local function fail() local _ <close> = guard; return nil + 1 end
        xpcall(fail, handler)""", """
        setmetatable
        xpcall
          fail !
            handler
          closer"""),
    "a tail call takes its caller's place": ("Calls", """
        local function last()
        end
        local function first()
          return last()
        end
        local function outer() first() end
        outer()""", """
        outer
          first
          last"""),
    "functions on one line keep their names": ("Calls", """
        local function a() end local function b() end
        a() b() pcall(b) pcall(a)""", """
        a
        b
        pcall
          b
        pcall
          a"""),
    "a reused address does not inherit a name": ("Calls", """
        do local function early() end early() end
        collectgarbage()
        do local function late() end late() end""", """
        early
        collectgarbage
        late"""),
    "a coroutine's calls are in pieces": ("Calls", """
        local function body() coroutine.yield() end
        local co = coroutine.create(body)
        coroutine.resume(co)
        coroutine.resume(co)""", """
        coroutine.create
        coroutine.resume
          body ...
            coroutine.yield ...
        coroutine.resume
          body
            coroutine.yield"""),
    "a coroutine dies": ("Calls", """
        local function body() error('x') end
        coroutine.resume(coroutine.create(body))""", """
        coroutine.create
        coroutine.resume
          body !
            error !"""),
    "pcall catches after a yield": ("Calls", """
        local function fail() coroutine.yield() error('x') end
        local function body() pcall(fail) type(1) end
        local step = coroutine.wrap(body)
        step() step()""", """
        coroutine.wrap
        step
          body ...
            pcall ...
              fail ...
                coroutine.yield ...
        step
          body
            pcall
              fail !
                coroutine.yield
                error !
            type"""),
    "switched on and off inside calls and a coroutine": ("none", """
        local function leaf() end
        local older = coroutine.wrap(function() coroutine.yield() leaf() end)
        older()
        local function on() timeline.set_streams('Calls') leaf() end
        local function off() timeline.set_streams('none') leaf() end
        coroutine.wrap(on)()
        older()
        off()
        leaf()""", """
        leaf
        older
          leaf
        off
          timeline.set_streams"""),
    "beside the script's own hook": ("Calls", """
        local function leaf() end
        debug.sethook(leaf, 'l')
        leaf()
        debug.sethook()
        leaf()""", """
        debug.sethook
        leaf
        debug.sethook
        leaf"""),
    "three kinds of span": ("Script", """
        local outer <close> = timeline.span('outer')
        assert(select('#', timeline.call('called', select, 1, 'a', nil)) == 2)
        assert(timeline.wrap('wrapped', math.max)(1, 2) == 2)
        local by_hand = timeline.span('by hand')
        timeline.span('forgotten')
        timeline.finish(by_hand) timeline.finish(by_hand)""", """
        outer
          called
          wrapped
          by hand
            forgotten !"""),
    "a span sleeps with its coroutine": ("Script", """
        local function work(name) timeline.call(name, coroutine.yield) end
        local a, b = coroutine.wrap(work), coroutine.create(work)
        timeline.call('first', function() a('a') coroutine.resume(b, 'b') end)
        timeline.call('second', function() coroutine.close(b) a() end)""", """
        first
          a ...
          b ...
        second
          b
          a"""),
    "a called span is right across errors and yields": ("Script", """
        local function fail() timeline.span('skipped') error('x') end
        assert(not pcall(timeline.call, 'caught', fail))
        local step = coroutine.wrap(function()
          timeline.call('outer', function()
            timeline.wrap('inner', coroutine.yield)()
            assert(not pcall(timeline.call, 'caught again', fail))
          end)
        end)
        step() timeline.call('between', type, 1) step()""", """
        caught
          skipped !
        outer ...
          inner ...
        between
        outer
          inner
          caught again
            skipped !"""),
    "tail calls in a chain, and from C": ("Calls", """
        local function last()
        end
        local function again(n)
          if n == 0 then return pcall(last) end
          return again(n - 1)
        end
        local function outer() again(2) type(1) end
        outer()""", """
        outer
          again
          again
          again
            pcall
              last
          type"""),
    "a span among calls": ("Script,Calls", """
        local function leaf() end
        local function work() local _ <close> = timeline.span('span') leaf() end
        work()""", """
        work
          timeline.span
          span
            leaf
            __close"""),
    "a span outlives the call that began it": ("Script,Calls", """
        local function open() local span = timeline.span('span') return span end
        local function close(span) timeline.finish(span) end
        close(open())""", """
        open
          timeline.span
          span ...
        span
          close ...
            timeline.finish
        close"""),
    "an error closes a span among calls": ("Script,Calls", """
        local function fail() local _ <close> = timeline.span('span') error('x') end
        pcall(fail)""", """
        pcall
          fail !
            timeline.span
            span
              error !
                __close"""),
}

# The harness's own calls are made with Calls off, or named so that they can be left out.
HARNESS = """
timeline = require 'timeline'
for _, scenario in ipairs{%s} do
  timeline.set_streams('Script')
  timeline.instant('scenario')
  scenario()
end
assert(timeline.write('trace.json'))
"""

SPANS = """select name, depth, extract_arg(arg_set_id, 'args.unwound') as unwound,
                  extract_arg(arg_set_id, 'args.suspended') as suspended
           from slice order by ts, depth"""


def can_run(version, name, streams, code):
    if version == "LuaJIT" and "Calls" in streams + code:
        return False
    if version == "5.1" and name == "pcall catches after a yield":
        return False
    return version in ("5.4", "5.5") or not ("<close>" in code or "coroutine.close" in code)


class Nesting(lua_support.TestCase):
    def check_scenarios(self, run, scenarios=SCENARIOS):
        bodies = ",".join(f"function() timeline.set_streams('{streams}') do {code}\nend "
                          "timeline.set_streams('none') end"
                          for streams, code, _ in scenarios.values())
        run(self.script(HARNESS % bodies), env={"TIMELINE_STREAMS": "none"})
        trace = self.directory / "trace.json"
        support.trace_health(trace)
        shown = []
        for span in support.trace_sql(trace, SPANS):
            if span["name"] == "scenario":
                shown.append([])
            elif (span["name"], span["depth"]) != ("timeline.set_streams", 0):
                shown[-1].append("  " * span["depth"] + span["name"] + " !" * bool(span["unwound"])
                                 + " ..." * bool(span["suspended"]))
        self.assertEqual(len(shown), len(scenarios))
        for lines, (name, (_, _, expected)) in zip(shown, scenarios.items()):
            with self.subTest(name):
                self.assertEqual("\n".join(lines), textwrap.dedent(expected).strip())

    def test_in_timeline_lua(self):
        self.check_scenarios(self.lua)

    def test_in_each_stock_interpreter(self):
        for version in lua_support.VERSIONS:
            with self.subTest(version):
                self.check_scenarios(functools.partial(self.stock, version), {
                    name: scenario for name, scenario in SCENARIOS.items()
                    if can_run(version, name, *scenario[:2])})


if __name__ == "__main__":
    unittest.main()
