-- Prints the nanoseconds that one call of an empty function takes in a span.
local function work() end
local call = require("timeline").wrap("Work", work)
local count = 300000
local start = os.clock()
for _ = 1, count do call() end
print((os.clock() - start) / count * 1e9)
