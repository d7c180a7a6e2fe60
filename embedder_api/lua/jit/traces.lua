-- Gives traces.c the texts of places and reasons, and attaches its handler. LuaJIT has one handler
-- for traces, so the script's own, such as that of -jv, is called after it.
local make_handler, handlers = ...
local jit, util = require "jit", require "jit.util"
-- The names are loaded now, since a host's searchers may not be safe to run inside the compiler.
local has_names, names = pcall(require, "jit.vmdef")
local attach, setmetatable, type, tostring = jit.attach, setmetatable, type, tostring

local function find_place(func, pc)
  local info = util.funcinfo(func, pc)
  if info.source and info.currentline and info.source:sub(1, 1) == "@" then
    return info.source:sub(2) .. ":" .. info.currentline
  end
  return info.loc or has_names and names.ffnames[info.ffid] or "a C function"
end

-- Asking makes garbage, and the same places come up again and again.
local weak_keys = {__mode = "k"}
local places = setmetatable({}, weak_keys)

local function place(func, pc)
  places[func] = places[func] or {}
  local known = places[func]
  known[pc] = known[pc] or find_place(func, pc)
  return known[pc]
end

local reasons = {}

-- A reason is a number, whose text may take one detail.
local function reason_for(code, detail)
  if type(code) ~= "number" then return tostring(code) end
  local text = has_names and names.traceerr[code]
    or "error " .. code .. " (jit.vmdef is not on package.path)"
  if not text:find("%", 1, true) then
    reasons[code] = text
    return text
  end
  local shown = detail
  if type(detail) == "function" then
    shown = place(detail, 0)
  elseif text:find("bytecode %%") then
    shown = names.bcnames:sub(6 * detail + 1, 6 * detail + 6):match("%S*")
  end
  text = text:gsub("%%d", "%%s"):format(tostring(shown))
  if detail ~= nil then
    reasons[code] = reasons[code] or setmetatable({}, weak_keys)
    reasons[code][detail] = text
  end
  return text
end

local on_trace = make_handler(places, place, reasons, reason_for, util.traceinfo)
local guest

local function on_trace_with_guest(...)
  on_trace(...)
  guest(...)
end

local function set_guest(handler)
  guest = handler
  attach(guest and on_trace_with_guest or on_trace, "trace")
end

-- LuaJIT keeps each event's handler under a hash of its name.
local before = {}
for key, handler in pairs(handlers) do before[key] = handler end
set_guest(nil)
for key, handler in pairs(handlers) do
  if handler == on_trace then set_guest(before[key]) end
end

function jit.attach(handler, event)
  if event == "trace" and type(handler) == "function" then return set_guest(handler) end
  if event == nil and handler == guest then set_guest(nil) end
  return attach(handler, event)
end
