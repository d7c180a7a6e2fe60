-- A span for each of nginx's requests. requests.c says how it follows them.
local timeline, begin_request, end_request = ...
local ngx = rawget(_G, "ngx")
if not ngx then return end

-- A subrequest has no log phase in which to end.
function timeline.begin_request(name, ...)
  if not ngx.is_subrequest then return begin_request(ngx.req.start_time(), name, ...) end
end

timeline.end_request = end_request
