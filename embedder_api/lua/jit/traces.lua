-- Puts LuaJIT's traces on the stream Compiler. LuaJIT reports them only to a Lua function, and
-- only to one, so this one passes them on to the script's own, such as that of -jv.
local record, now_if_on, handlers = ...
local jit, util = require "jit", require "jit.util"
-- The names are loaded now, since a host's searchers may not be safe to run inside the compiler.
local has_names, names = pcall(require, "jit.vmdef")
local attach, type, tostring = jit.attach, type, tostring

local function find_place(func, pc)
  local info = util.funcinfo(func, pc)
  if info.source and info.currentline and info.source:sub(1, 1) == "@" then
    return info.source:sub(2) .. ":" .. info.currentline
  end
  return info.loc or has_names and names.ffnames[info.ffid] or "a C function"
end

-- Asking makes garbage, and the same places come up again and again.
local places = setmetatable({}, {__mode = "k"})

local function place(func, pc)
  places[func] = places[func] or {}
  local known = places[func]
  known[pc] = known[pc] or find_place(func, pc)
  return known[pc]
end

-- A reason is a number, whose text may take one detail.
local function reason_for(code, detail)
  local text = has_names and names.traceerr[code]
  if not text then
    return type(code) == "number" and "error " .. code .. " (jit.vmdef is not on package.path)"
      or tostring(code)
  end
  if not text:find("%", 1, true) then
    return text
  elseif type(detail) == "function" then
    detail = place(detail, 0)
  elseif text:find("bytecode %%") then
    detail = names.bcnames:sub(6 * detail + 1, 6 * detail + 6):match("%S*")
  end
  return (text:gsub("%%d", "%%s"):format(tostring(detail)))
end

local started, start_place, parent
local guest

local function on_trace(event, trace, func, pc, code, detail)
  if event == "start" then
    started, parent = now_if_on(), code
    start_place = started and place(func, pc)
  elseif event == "flush" then
    record("Flush traces", now_if_on())
  elseif started and event == "stop" then
    record("Compile trace", started, "place", start_place, "trace", trace,
      "link", util.traceinfo(trace).linktype, parent and "parent", parent)
  elseif started then
    record("Abort trace", started, "reason", reason_for(code, detail), "place", start_place,
      "aborted_at", place(func, pc), "trace", trace, parent and "parent", parent)
  end
  if guest then guest(event, trace, func, pc, code, detail) end
end

-- LuaJIT keeps each event's handler under a hash of its name.
local before = {}
for key, handler in pairs(handlers) do before[key] = handler end
attach(on_trace, "trace")
for key, handler in pairs(handlers) do
  if handler == on_trace then guest = before[key] end
end

function jit.attach(handler, event)
  if event == "trace" and type(handler) == "function" then
    guest = handler
    return
  end
  if event == nil and handler == guest then guest = nil end
  return attach(handler, event)
end
