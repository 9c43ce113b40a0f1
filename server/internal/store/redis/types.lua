#!lua FLAGS
-- To the engine every value is a string, so its type is read from its first bytes. Bitmaps are made
-- longer than any integer, so that none can be read as one.
local MIN_BITMAP_LENGTH = 24

-- Numbers go to commands as text, since Redis 7.2.4 would write 100000000 as 1e+8.
local function decimal(number) return string.format('%.0f', number) end

-- Whether a reply of redis.pcall is an error with one of these texts. Any other error is raised.
local function failedWith(reply, ...)
  if type(reply) ~= 'table' then return false end
  for _, text in ipairs({ ... }) do
    if string.find(reply.err, text, 1, true) then return true end
  end
  error(reply)
end

local function typeOf(key)
  local start = redis.pcall('GETRANGE', key, 0, MIN_BITMAP_LENGTH - 1)
  if failedWith(start, 'WRONGTYPE') then return 'other' end
  if start == '' then return redis.call('EXISTS', key) == 1 and 'bitmap' or '' end
  if #start >= 16 and string.sub(start, 1, 4) == 'HYLL' then return 'hll' end
  if #start <= 20 and (start == '0' or string.match(start, '^%-?[1-9]%d*$')) then return 'counter' end
  return 'bitmap'
end

-- Counts are text, since a Lua number cannot hold 64 bits.
local function countOf(key, kind)
  if kind == 'counter' then return redis.call('GET', key) end
  local count = redis.pcall(kind == 'hll' and 'PFCOUNT' or 'BITCOUNT', key)
  if type(count) ~= 'number' then return '0' end
  -- A forged sketch makes the engine's count overflow.
  return count < 0 and '9223372036854775807' or decimal(count)
end
