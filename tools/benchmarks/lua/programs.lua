-- Real libraries at work. Usage: programs.lua luacheck|penlight|dkjson|lpeg [ROUNDS]
-- Debian keeps luacheck with Lua 5.1's modules, though it runs on any version.
package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"

local function source_of(module)
  for pattern in package.path:gmatch("[^;]+") do
    local file = io.open((pattern:gsub("%?", (module:gsub("%.", "/")))))
    if file then
      local text = file:read("*a")
      file:close()
      return text
    end
  end
  error("no module " .. module)
end

local function records()
  local list = {}
  for i = 1, 300 do
    list[i] = {id = i, name = "record\t" .. i, price = i / 8, tags = {"new", "sale"}, ok = i % 2 == 0}
  end
  return list
end

local programs = {}

function programs.luacheck()
  local sources = {source_of "pl.List", source_of "pl.stringx"}
  local report = require("luacheck").check_strings(sources)
  return report.warnings + report.errors
end

function programs.penlight()
  local lexer, pretty, tablex = require "pl.lexer", require "pl.pretty", require "pl.tablex"
  local counts = {}
  for kind in lexer.lua(source_of "pl.Date") do counts[kind] = (counts[kind] or 0) + 1 end
  local copy = assert((loadstring or load)("return " .. pretty.write(records())))()
  assert(tablex.deepcompare(copy, tablex.deepcopy(records())))
  return counts.keyword + #copy
end

function programs.dkjson()
  local json = require "dkjson"
  local text = json.encode(records(), {indent = true})
  for _ = 1, 3 do text = json.encode(json.decode(text), {indent = true}) end
  return #text
end

function programs.lpeg()
  local words = 0
  local grammar = require("re").compile([[
    text <- (word / .)*
    word <- ([a-zA-Z_][a-zA-Z0-9_]*) -> count
  ]], {count = function() words = words + 1 end})
  grammar:match(source_of "pl.xml")
  local json = require("dkjson").use_lpeg()
  return words + #json.decode(json.encode(records()))
end

local program = assert(programs[arg[1]], "no such program")
for _ = 1, tonumber(arg[2] or 1) do print(program()) end
