#!lua flags=allow-oom
-- Stores the caller's snapshots, and returns those of all servers.
--
-- ARGV has: a snapshot's TTL; the limit on snapshots; the limit on a topic's bytes; a new secret and its
-- TTL; the number of the caller's own snapshots; a name, an edition and data for each of those; and
-- then the names and editions that the caller has already read.
-- The reply is the secret, and a name, an edition and data for each unexpired snapshot.
-- Deadlines are by the engine's clock, so the servers' clocks need not agree.
local editions, snapshots, secret = KEYS[1], KEYS[2], KEYS[3]
local ttl, time = tonumber(ARGV[1]), redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local live, known, count = {}, {}, 0

local function drop(name)
  redis.call('HDEL', editions, name)
  redis.call('HDEL', snapshots, name)
  live[name] = nil
end

local stored = redis.call('HGETALL', editions)
for at = 1, #stored, 2 do
  local edition, deadline = string.match(stored[at + 1], '^(%d+) (%d+)$')
  if edition and tonumber(deadline) > now and redis.call('HEXISTS', snapshots, stored[at]) == 1 then
    live[stored[at]], count = edition, count + 1
  else
    drop(stored[at])
  end
end

local function fits(name, data)
  local topic, size = string.match(name, '^[^/]*/'), #data
  for other in pairs(live) do
    if other ~= name and string.sub(other, 1, #topic) == topic then size = size + redis.call('HSTRLEN', snapshots, other) end
  end
  return size <= tonumber(ARGV[3]) and (live[name] or count < tonumber(ARGV[2]))
end

local firstKnown = 7 + 3 * ARGV[6]
for at = 7, firstKnown - 1, 3 do
  local name, edition, data = ARGV[at], ARGV[at + 1], ARGV[at + 2]
  if data == '' and live[name] == edition or data ~= '' and fits(name, data) then
    if not live[name] then count = count + 1 end
    if data ~= '' then redis.call('HSET', snapshots, name, data) end
    redis.call('HSET', editions, name, string.format('%s %.0f', edition, now + ttl))
    live[name], known[name] = edition, edition
  else
    drop(name)
  end
end
for at = firstKnown, #ARGV, 2 do known[ARGV[at]] = ARGV[at + 1] end
redis.call('PEXPIRE', editions, ARGV[1])
redis.call('PEXPIRE', snapshots, ARGV[1])
redis.call('SET', secret, ARGV[4], 'NX', 'PX', ARGV[5])

local reply = { redis.call('GET', secret) }
for name, edition in pairs(live) do
  reply[#reply + 1] = name
  reply[#reply + 1] = edition
  reply[#reply + 1] = known[name] == edition and '' or redis.call('HGET', snapshots, name)
end
return reply
