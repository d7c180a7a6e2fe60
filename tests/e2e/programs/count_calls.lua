-- Runs a script under a plain debug.sethook counter, which follows it into coroutines, and writes
-- a line "COUNT FILE:LINE" for each function. Usage: count_calls.lua OUTPUT SCRIPT [ARGS]
-- With "-" for OUTPUT it makes the same calls, but sets no hook.
local output, script = table.remove(arg, 1), table.remove(arg, 1)
local counts = {}

local function count()
  local info = debug.getinfo(2, "S")
  local place = info.what == "C" and "[C]:0" or info.source:sub(2) .. ":" .. info.linedefined
  if info.source:sub(1, 1) ~= "@" and info.what ~= "C" then place = "string:0" end
  counts[place] = (counts[place] or 0) + 1
end

local hook = output ~= "-" and count or nil
local create = coroutine.create
function coroutine.create(body)
  local co = create(body)
  debug.sethook(co, hook, "c")
  return co
end

local timeline = require "timeline"
local main = assert(loadfile(script))
timeline.set_streams("Calls")
debug.sethook(hook, "c") -- Calls counts this call, and the hook counts the one that removes it
main()
timeline.set_streams("none")
debug.sethook()

if hook then
  local file = assert(io.open(output, "w"))
  for place, calls in pairs(counts) do file:write(calls, " ", place, "\n") end
  file:close()
end
