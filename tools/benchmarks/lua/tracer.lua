-- A call tracer in Lua, as lean as one can be: a name looked up once, and a ring of numbers.
local getinfo, clock = debug.getinfo, os.clock
local names = setmetatable({}, {__mode = "k"})
local ring, at, size = {}, 0, 2 * 32768

debug.sethook(function(event)
  local name = false
  if event ~= "return" then
    local func = getinfo(2, "f").func
    name = names[func]
    if not name then
      local info = getinfo(2, "Sn")
      name = (info.name or "?") .. " " .. info.short_src .. ":" .. info.linedefined
      names[func] = name
    end
  end
  ring[at + 1], ring[at + 2] = name, clock()
  at = (at + 2) % size
end, "cr")
