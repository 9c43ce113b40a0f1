
-- Applies the parts of several batches that fall in one slot.
--
-- KEYS starts with two scratch keys, if a change needs them.
-- ARGV has, for each part: the index in KEYS of its dedupe key, or 0; that key's TTL; the number of
-- changes; and six arguments for each change.
-- The reply has a line for each part, with a word for each change. A word is a digit (1 for changed,
-- plus 2 for created) and perhaps a count, or an error: w (wrong type), o (overflow), h (HYLL),
-- l (longer than the engine allows) or e (any other error of the engine's).
--
-- The engine does not undo a script that fails, and a part without its dedupe key is applied again. So an
-- error of the engine's fails the script, to be retried, only while its part has written nothing. After that
-- it is the change's final result.

local partHasWritten = false

local function write(...)
  local reply = redis.call(...)
  partHasWritten = true
  return reply
end

local function raise(key, elements)
  local changed = false
  if elements == '' then write('PFADD', key) end
  for from = 1, #elements, 8000 do
    local some = {}
    for at = from, math.min(from + 7999, #elements), 8 do some[#some + 1] = string.sub(elements, at, at + 7) end
    local reply = redis.pcall('PFADD', key, unpack(some))
    if failedWith(reply, 'WRONGTYPE', 'INVALIDOBJ') then return nil, 'w' end
    partHasWritten = true
    changed = changed or reply == 1
  end
  return changed
end

local function grow(key, length)
  if redis.call('STRLEN', key) < length then write('SETRANGE', key, decimal(length - 1), '\0') end
end

-- A bitmap that starts with HYLL would be read as an HLL. encodeBits in bits.go describes the payload.
local function wouldStartWithHYLL(key, payload, value)
  if #payload < 4 then return false end
  local changing = struct.unpack('>i4', payload)
  if changing == 0 then return false end
  local start = struct.unpack('>i4', redis.call('GETRANGE', key, 0, 3) .. '\0\0\0\0')
  return (value == 1 and bit.bor(start, changing) or bit.band(start, bit.bnot(changing))) == 0x48594c4c
end

local function changeSpan(key, offset, bytes, value)
  local span, bits, before = KEYS[1], KEYS[2], redis.call('GETRANGE', key, decimal(offset), decimal(offset + #bytes - 1))
  redis.call('MSET', span, before, bits, bytes)
  redis.call('BITOP', 'OR', span, span, bits)
  if value == 0 then redis.call('BITOP', 'XOR', span, span, bits) end
  local after = redis.call('GET', span)
  redis.call('DEL', span, bits)
  if after ~= before then write('SETRANGE', key, decimal(offset), after) end
  return after ~= before
end

local function changeBits(key, payload, value)
  local changed, at = false, 5
  while at <= #payload do
    local place, length = struct.unpack('>I4I2', payload, at)
    at = at + 6 + length
    if length == 0 then
      changed = write('SETBIT', key, decimal(place), value) ~= value or changed
    else
      changed = changeSpan(key, place, string.sub(payload, at - length, at - 1), value) or changed
    end
  end
  return changed
end

local function increment(key, amount)
  if failedWith(redis.pcall('INCRBY', key, amount), 'overflow', 'out of range') then return nil, 'o' end
  partHasWritten = true
  return amount ~= '0'
end

local operations = {
  raise = { 'hll', raise },
  set = { 'bitmap', changeBits, 1 }, clear = { 'bitmap', changeBits, 0 },
  increment = { 'counter', increment },
}

-- Increments cannot be merged as raises are, since each has its dedupe key. This caches which keys
-- are counters, so that a hot counter's type is read only once.
local counters = {}

local function apply(name, key, payload, deadline, length, counts)
  if name == 'delete-unless-positive' then
    if typeOf(key) == 'counter' and tonumber(redis.call('GET', key)) > 0 then return '0' end
    name = 'delete'
  end
  if name == 'delete' or name == 'expire' then
    counters[key] = nil
    -- Another program's hash or list reads as missing, and is left alone.
    if typeOf(key) == 'other' then return '0' end
  end
  if name == 'delete' then return tostring(write('DEL', key)) end
  if name == 'expire' and deadline ~= '0' then return tostring(write('PEXPIREAT', key, deadline)) end
  if name == 'expire' then
    write('PERSIST', key)
    return tostring(redis.call('EXISTS', key))
  end
  local operation, kind = operations[name], counters[key] or typeOf(key)
  if kind == 'counter' then counters[key] = kind end
  if kind ~= '' and kind ~= operation[1] then return 'w' end
  if operation[1] == 'bitmap' then
    if wouldStartWithHYLL(key, payload, operation[3]) then return 'h' end
    length = math.max(tonumber(length), MIN_BITMAP_LENGTH)
    -- GETBIT refuses the offsets that a write would, by proto-max-bulk-len, even within a longer string.
    if failedWith(redis.pcall('GETBIT', key, decimal(8 * length - 1)), 'bit offset') then return 'l' end
    grow(key, length)
  end
  local changed, failure = operation[2](key, payload, operation[3])
  if failure then return failure end
  local word = (changed and 1 or 0) + (kind == '' and 2 or 0) .. (counts == '1' and countOf(key, operation[1]) or '')
  if kind == '' and deadline ~= '0' then write('PEXPIREAT', key, deadline) end
  return word
end

local lines, at = {}, 1
while at <= #ARGV do
  local dedupeKey, ttl, changes = KEYS[tonumber(ARGV[at])], ARGV[at + 1], tonumber(ARGV[at + 2])
  local line = dedupeKey and redis.call('GET', dedupeKey)
  if not line then
    local words = {}
    partHasWritten = false
    for i = 1, changes do
      local a = at + 6 * i - 3
      local ok, word = pcall(apply, ARGV[a], KEYS[tonumber(ARGV[a + 1])], ARGV[a + 2], ARGV[a + 3], ARGV[a + 4], ARGV[a + 5])
      if not ok and not partHasWritten then return redis.error_reply(word.err or word) end
      words[i] = ok and word or 'e'
    end
    line = table.concat(words, ' ')
  end
  -- Writing it again also gives WAIT something to wait for.
  if dedupeKey then redis.call('SET', dedupeKey, line, 'PX', ttl) end
  lines[#lines + 1] = line
  at = at + 3 + 6 * changes
end
return lines
