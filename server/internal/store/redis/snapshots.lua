#!lua flags=allow-oom
-- ARGV has the life of a snapshot, the most snapshots, the most bytes of a topic, a new secret and its
-- life, the number of the caller's own snapshots, a name, an edition and data for each, and then the
-- names and editions that it has read. The reply is the secret, and a name, an edition and data for
-- each snapshot that lives.
-- Deadlines are by the engine's clock, so the servers' clocks need not agree.
local editions, snapshots, secret = KEYS[1], KEYS[2], KEYS[3]
local life, time = tonumber(ARGV[1]), redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local live, known, count = {}, {}, 0

local function drop(name)
  redis.call('HDEL', editions, name)
  redis.call('HDEL', snapshots, name)
  live[name] = nil
end

local held = redis.call('HGETALL', editions)
for at = 1, #held, 2 do
  local edition, deadline = string.match(held[at + 1], '^(%d+) (%d+)$')
  if edition and tonumber(deadline) > now and redis.call('HEXISTS', snapshots, held[at]) == 1 then
    live[held[at]], count = edition, count + 1
  else
    drop(held[at])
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
    redis.call('HSET', editions, name, string.format('%s %.0f', edition, now + life))
    live[name], known[name] = edition, edition
  else
    drop(name)
  end
end
for at = firstKnown, #ARGV, 2 do known[ARGV[at]] = ARGV[at + 1] end
redis.call('PEXPIRE', editions, life)
redis.call('PEXPIRE', snapshots, life)
redis.call('SET', secret, ARGV[4], 'NX', 'PX', ARGV[5])

local reply = { redis.call('GET', secret) }
for name, edition in pairs(live) do
  reply[#reply + 1] = name
  reply[#reply + 1] = edition
  reply[#reply + 1] = known[name] == edition and '' or redis.call('HGET', snapshots, name)
end
return reply
