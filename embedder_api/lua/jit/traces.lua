-- Puts LuaJIT's traces on the stream Compiler. LuaJIT reports them only to a Lua function, and
-- only to one, so this one passes them on to the script's own, such as that of -jv.
local record, now_if_on, handlers = ...
local jit, util = require "jit", require "jit.util"
-- The names are loaded now, since a host's searchers may not be safe to run inside the compiler.
local has_names, names = pcall(require, "jit.vmdef")
local attach, ipairs, pairs, type, tostring = jit.attach, ipairs, pairs, type, tostring

local function place(func, pc)
  local info = util.funcinfo(func, pc)
  if info.source and info.currentline and info.source:sub(1, 1) == "@" then
    return info.source:sub(2) .. ":" .. info.currentline
  end
  return info.loc or has_names and names.ffnames[info.ffid] or "a C function"
end

-- A reason is a number, whose text may take one detail.
local function reason_for(code, detail)
  local text = has_names and names.traceerr[code]
  if not text then
    return type(code) == "number" and "error " .. code .. " (jit.vmdef is not on package.path)"
      or tostring(code)
  end
  if type(detail) == "function" then
    detail = place(detail)
  elseif text:find("bytecode %%") then
    detail = names.bcnames:sub(6 * detail + 1, 6 * detail + 6):match("%S*")
  end
  return (text:gsub("%%[ds]", function() return tostring(detail) end))
end

local started, start_func, start_pc, parent
local guest

local function on_trace(event, trace, func, pc, code, detail)
  if event == "start" then
    started, start_func, start_pc, parent = now_if_on(), func, pc, code
  elseif event == "flush" then
    record("Flush traces", now_if_on())
  elseif started then
    local arguments = {trace = trace, place = place(start_func, start_pc), parent = parent}
    if event == "stop" then
      arguments.link = util.traceinfo(trace).linktype
    else
      arguments.reason, arguments.aborted_at = reason_for(code, detail), place(func, pc)
    end
    record(event == "stop" and "Compile trace" or "Abort trace", started, arguments)
    started, start_func = nil, nil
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
