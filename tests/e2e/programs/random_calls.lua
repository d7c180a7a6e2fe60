-- A seeded tangle of calls, tail calls, errors, coroutines, spans and collections.
-- Usage: random_calls.lua SEED [switch]; with "switch" it also switches streams as it goes.
local timeline = require "timeline"
math.randomseed(tonumber(arg[1]))
local sleepers, spans, actions, fuel = {}, {}, {}, 0

local function act()
  if fuel == 0 then return end
  fuel = fuel - 1
  return actions[math.random(#actions)]()
end

local function several()
  for _ = 1, math.random(4) do act() end
end

local function take(list)
  return #list > 0 and table.remove(list, math.random(#list)) or nil
end

local function resume(co)
  if co and coroutine.resume(co) and coroutine.status(co) == "suspended" then
    sleepers[#sleepers + 1] = co
  end
end

local function yield()
  if not coroutine.isyieldable or coroutine.isyieldable() then coroutine.yield() end
end

actions = {
  several,
  several,
  function() return act() end,
  function() pcall(several) end,
  function() xpcall(several, debug.traceback) end,
  function() if math.random(3) == 1 then error("planned") end end,
  function() resume(coroutine.create(several)) end,
  function() resume(take(sleepers)) end,
  yield,
  yield,
  function() if math.random(4) == 1 then take(sleepers) end end,
  function() table.sort({1, 2}, function() act() return false end) end,
  function() timeline.call("called", several) end,
  function() spans[#spans + 1] = timeline.span("by hand") or false end,
  function() timeline.finish(take(spans)) timeline.finish(take(spans)) end,
  function() if math.random(20) == 1 then collectgarbage() end end,
}
if coroutine.close then
  local closing = {assert(load([[
    local timeline, act, several = ...
    return function() local _ <close> = setmetatable({}, {__close = act}) several() end,
           function() local _ <close> = timeline.span("scoped") several() end]]))(timeline, act, several)}
  table.move(closing, 1, 2, #actions + 1, actions)
  actions[#actions + 1] = function()
    if math.random(4) == 1 and #sleepers > 0 then coroutine.close(take(sleepers)) end
  end
end
if arg[2] then
  local lists = {"none", "all", "Calls", "all,Calls", "all,Calls", "Script,Allocations",
                 "HeapSamples", "Calls,HeapSamples"}
  actions[#actions + 1] = function() timeline.set_streams(lists[math.random(#lists)]) end
end

for _ = 1, 400 do
  fuel = 40
  pcall(several)
end
