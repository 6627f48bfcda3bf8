-- A load for wrk: 20% of the requests are of high importance, 30% medium and 50% low.
--
--   wrk -t1 -c1000 -d20s -s pool/examples/server/load.lua http://127.0.0.1:3000/stretch -- RATE CONNECTIONS
--
-- Each connection pauses for a random time before each request, so that together they offer about
-- RATE requests a second however the server answers.

local mean_pause_ms

function init(args)
  mean_pause_ms = 1000 * tonumber(args[2]) / tonumber(args[1])
  math.randomseed(1)
end

function delay()
  return -mean_pause_ms * math.log(1 - math.random())
end

function request()
  local draw = math.random()
  local importance = draw < 0.2 and "high" or draw < 0.5 and "medium" or "low"
  return wrk.format(nil, wrk.path .. "?importance=" .. importance)
end
