-- Prints the nanoseconds that one pass of a compiled loop takes. Usage: compiled_span.lua CASE
local timeline = arg[1] ~= "untraced" and require "timeline"
local count, sum = 2000000, 0
local function work(i) sum = sum + i % 7 end

local cases = {}

function cases.untraced()
  for i = 1, count do work(i) end
end

function cases.span()
  for i = 1, count do
    local span = timeline.span("Work")
    work(i)
    timeline.finish(span)
  end
end

function cases.arguments()
  for i = 1, count do
    local span = timeline.span("Work", "id", i, "path", "/a/path/of/28/bytes/in/all.x")
    work(i)
    timeline.finish(span)
  end
end

function cases.call()
  for i = 1, count do timeline.call("Work", work, i) end
end

local start = os.clock()
cases[arg[1]]()
print((os.clock() - start) / count * 1e9)
