-- Runs random spans, errors and yields in a few coroutines, hot enough to be compiled. It prints
-- the path of each span as it begins, and at last how many of them an error ended.
local timeline = require "timeline"
math.randomseed((...))
local paths, failures = {}, 0

local function work(path, depth)
  for _ = 1, math.random(3) do
    local choice = math.random(12)
    local name = "s" .. choice
    if choice == 1 then
      coroutine.yield()
    elseif choice == 2 and depth > 0 then
      failures = failures + depth
      error("planned", 0)
    elseif choice <= 5 and depth < 3 then
      paths[#paths + 1] = path .. "/" .. name
      timeline.call(name, work, path .. "/" .. name, depth + 1)
    elseif choice == 6 and #path < 20 then
      paths[#paths + 1] = path .. "/" .. name
      local span = timeline.span(name)
      pcall(work, path .. "/" .. name, 0)
      timeline.finish(span)
    else
      paths[#paths + 1] = path .. "/" .. name
      timeline.finish(timeline.span(name))
    end
  end
end

local function task(name)
  paths[#paths + 1] = name
  local span = timeline.span(name)
  for _ = 1, 300 do pcall(work, name, 0) end
  timeline.finish(span)
end

local tasks = {}
for i = 1, 4 do tasks[i] = {coroutine.create(task), "task" .. i} end
while #tasks > 0 do
  local i = math.random(#tasks)
  assert(coroutine.resume(unpack(tasks[i])))
  if coroutine.status(tasks[i][1]) == "dead" then table.remove(tasks, i) end
end
print(table.concat(paths, "\n"))
print(failures)
