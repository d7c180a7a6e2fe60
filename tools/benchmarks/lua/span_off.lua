-- Prints the nanoseconds that one pass of a loop takes. Usage: span_off.lua span|empty local|close
local call = arg[1] == "span" and require("timeline").span or require("empty").call
local count = 3000000
local start = os.clock()
if arg[2] == "close" then
  for _ = 1, count do
    local _ <close> = call("Work")
  end
else
  for _ = 1, count do
    local _ = call("Work")
  end
end
print((os.clock() - start) / count * 1e9)
