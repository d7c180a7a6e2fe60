-- Compiled code leaves its trace to call a C function, but not to call through the FFI. So these
-- functions take the place of the module's, and pass on to those what is not simple.
--
-- A span is a table of numbers, which the compiler never builds unless it outlives the trace. Tail
-- calls count towards a limit for each trace, so the usual paths have none.
local timeline, entries, state, as_userdata = ...
local ffi = require "ffi"
local getmetatable, setmetatable, select, type = getmetatable, setmetatable, select, type
local error, pcall = error, pcall

-- spans.c has the same declarations.
entries = ffi.cast([[const struct {
  int (*begin)(void *, const char *);
  int (*hold)(void *, int, int, int, int, int, int);
  int (*finish)(void *, int, int, int, int, int, int);
  void (*add_text)(void *, const char *, const char *, int);
  void (*add_number)(void *, const char *, double);
  void (*add_boolean)(void *, const char *, bool);
  int (*mark)(void *, int, const char *, double);
} *]], entries)
state = ffi.cast("int32_t *", state)
local begin, hold, finish, mark = entries.begin, entries.hold, entries.finish, entries.mark
local add_text, add_number, add_boolean = entries.add_text, entries.add_number, entries.add_boolean
local DONE, OFF = 0, 1
local INSTANT, COUNTER, FRAME = 1, 5, 6

local plain = {}
for name, func in pairs(timeline) do plain[name] = func end

local Span = {}

local function is_ours(span)
  return getmetatable(span) == Span
end

-- The same span, as the module's own functions take it.
local function converted(span)
  return is_ours(span) and as_userdata(span) or span
end

local simple_values = {string = true, number = true, boolean = true, ["nil"] = true}

local function is_simple(key, value)
  return type(key) == "string" and simple_values[type(value)]
end

local function are_simple(key1, value1, key2, value2, key3, value3, key4)
  return key1 == nil or is_simple(key1, value1)
    and (key2 == nil or is_simple(key2, value2)
      and (key3 == nil or is_simple(key3, value3) and key4 == nil))
end

local function add_one(key, value)
  if type(value) == "number" then
    add_number(state, key, value)
  elseif type(value) == "boolean" then
    add_boolean(state, key, value)
  else
    add_text(state, key, value, value and #value or 0)
  end
end

-- Returns false if it has left the arguments for the module's function.
local function add(span, key1, value1, key2, value2, key3, value3)
  if key1 == nil then return true end
  if hold(state, span[1], span[2], span[3], span[4], span[5], span[6]) ~= DONE then return false end
  add_one(key1, value1)
  if key2 ~= nil then
    add_one(key2, value2)
    if key3 ~= nil then add_one(key3, value3) end
  end
  return true
end

-- These two have fixed parameters, and so are compiled even if their callers are not.
local function try_span(name, key1, value1, key2, value2, key3, value3, key4)
  if type(name) ~= "string" or not are_simple(key1, value1, key2, value2, key3, value3, key4) then
    return false
  end
  local outcome = begin(state, name)
  if outcome ~= DONE then return outcome == OFF end
  local span = setmetatable({state[0], state[1], state[2], state[3], state[4], state[5]}, Span)
  add(span, key1, value1, key2, value2, key3, value3)
  return true, span
end

local function try_annotate(ends, span, key1, value1, key2, value2, key3, value3, key4)
  if span == nil then return true end
  return is_ours(span) and are_simple(key1, value1, key2, value2, key3, value3, key4)
    and add(span, key1, value1, key2, value2, key3, value3)
    and (not ends or finish(state, span[1], span[2], span[3], span[4], span[5], span[6]) == DONE)
end

function timeline.span(...)
  local done, span = try_span(...)
  if done then return span end
  return plain.span(...)
end

function timeline.annotate(span, ...)
  if not try_annotate(false, span, ...) then return plain.annotate(converted(span), ...) end
end

function timeline.finish(span, ...)
  if not try_annotate(true, span, ...) then return plain.finish(converted(span), ...) end
end

-- A trace is aborted where a function with `...` returns straight to pcall, so these come between.
-- No function is ever named after a variable `timeline_callee`.
local function apply(timeline_callee, count, a, b, c, d)
  if count == 0 then return nil, timeline_callee() end
  if count == 1 then return nil, timeline_callee(a) end
  if count == 2 then return nil, timeline_callee(a, b) end
  if count == 3 then return nil, timeline_callee(a, b, c) end
  return nil, timeline_callee(a, b, c, d)
end

local function apply_to_many(timeline_callee, _, ...)
  return nil, timeline_callee(...)
end

local function leave(span, succeeded, failure, ...)
  if not succeeded then
    plain.finish(converted(span), failure ~= nil and "error" or nil, failure)
    error(failure, 0)
  end
  if not try_annotate(true, span) then plain.finish(converted(span)) end
  return ...
end

local function call(name_or_span, timeline_callee, ...)
  local done, span = name_or_span == nil or is_ours(name_or_span), name_or_span
  if not done and timeline_callee ~= nil then done, span = try_span(name_or_span) end
  if not done or timeline_callee == nil then return plain.call(converted(name_or_span), timeline_callee, ...) end
  if not span then return timeline_callee(...) end
  local count = select("#", ...)
  return leave(span, pcall(count <= 4 and apply or apply_to_many, timeline_callee, count, ...))
end
timeline.call = call

function timeline.wrap(name, timeline_callee)
  plain.wrap(name, timeline_callee) -- for its checks
  return function(...) return call(name, timeline_callee, ...) end
end

local function try_mark(kind, name, number)
  return type(name) == "string" and type(number) == "number" and mark(state, kind, name, number) <= OFF
end

function timeline.instant(name, ...)
  if (...) ~= nil or not try_mark(INSTANT, name, 0) then return plain.instant(name, ...) end
end

function timeline.counter(name, number)
  if not try_mark(COUNTER, name, number) then return plain.counter(name, number) end
end

function timeline.frame(set)
  if not try_mark(FRAME, set == nil and "Frame" or set, 0) then return plain.frame(set) end
end
