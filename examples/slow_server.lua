-- A server with a coroutine for each request. Most are quick, and a few are slow, each for its own
-- reason. docs/slow.md finds out why.
--
--     timeline-lua examples/slow_server.lua [REQUESTS] [SECONDS TO STAY UP]
local timeline = require "timeline"

local function render_report()
  local until_seconds = os.clock() + 0.06
  while os.clock() < until_seconds do
    for row = 1, 1000 do math.sqrt(row) end
  end
end

local sessions = {}
for id = 1, 300000 do sessions[id] = {id} end

local routes = {
  ["/"] = function() return #sessions end,
  ["/report"] = render_report,
  ["/export"] = function() io.popen("sleep 0.05"):close() end,
  ["/upload"] = function() return #string.rep(("x"):rep(1000), 20000) end,
  ["/purge"] = function() collectgarbage() end,
  ["/search"] = function() coroutine.yield(0.1) end, -- the seconds that its backend takes
  ["/poll"] = function() coroutine.yield() end, -- its backend never answers
}

local function handle(id, route)
  local _ <close> = timeline.span("request", "id", id, "route", route)
  routes[route]()
end

local slow_routes = {"/report", "/export", "/upload", "/purge", "/search", "/poll"}
local requests, waiting = tonumber(arg[1] or 700), {}
for id = 1, requests do
  local request = coroutine.create(handle)
  local _, seconds = assert(coroutine.resume(request, id, slow_routes[(requests - id) / 100] or "/"))
  if seconds then
    os.execute("sleep " .. seconds)
    assert(coroutine.resume(request))
  elseif coroutine.status(request) == "suspended" then
    waiting[#waiting + 1] = request
  end
end

if arg[2] then
  print(("served %d requests; %d still waiting"):format(requests, #waiting))
  io.stdout:flush()
  os.execute("sleep " .. arg[2])
end
