package redis

import (
	_ "embed"
	"strings"
)

var (
	//go:embed types.lua
	typesSource string
	//go:embed apply.lua
	applySource string
)

// A script that starts with #!lua is refused whole when the engine is out of memory.
func withTypes(flags, source string) script {
	return newScript(strings.Replace(typesSource, " FLAGS", flags, 1) + source)
}

var (
	applyScript = withTypes("", applySource)
	// deleteScript is for deletions alone, which must work on a full engine in order to free memory.
	deleteScript = withTypes(" flags=allow-oom", applySource)

	statScript = withTypes(" flags=allow-oom", `
local key = KEYS[1]
local kind = typeOf(key)
if kind == '' or kind == 'other' then return { '', '0', 0, 0 } end
return { kind, countOf(key, kind), redis.call('MEMORY', 'USAGE', key), math.max(redis.call('PEXPIRETIME', key), 0) }`)

	bitScript = withTypes(" flags=no-writes", `
local kind = typeOf(KEYS[1])
if kind ~= '' and kind ~= 'bitmap' then return redis.error_reply('WRONGTYPE not a bitmap') end
-- Past proto-max-bulk-len, GETBIT would fail.
if ARGV[1] / 8 >= redis.call('STRLEN', KEYS[1]) then return 0 end
return redis.call('GETBIT', KEYS[1], ARGV[1])`)

	// outlineScript returns a bitmap's count, and then the number of each chunk of ARGV[1] bytes that has a bit.
	outlineScript = withTypes(" flags=no-writes", `
local kind = typeOf(KEYS[1])
if kind ~= '' and kind ~= 'bitmap' then return redis.error_reply('WRONGTYPE not a bitmap') end
local outline, id = { redis.call('BITCOUNT', KEYS[1]) }, redis.call('BITPOS', KEYS[1], 1)
while id >= 0 and id < 2 ^ 32 do
  local chunk = math.floor(id / 8 / ARGV[1])
  outline[#outline + 1] = chunk
  id = redis.call('BITPOS', KEYS[1], 1, decimal((chunk + 1) * ARGV[1]))
end
return outline`)

	swapScript = newScript("#!lua" + swapSource)
	// singleSwapScript lets the owner of a full engine sign in, revoke a token and close a prefix.
	singleSwapScript = newScript("#!lua flags=allow-oom" + swapSource)

	// markScript replaces a mark if it is still ARGV[1], and otherwise returns what it is.
	markScript = newScript(`#!lua
local current = redis.call('GET', KEYS[1]) or ''
if current ~= ARGV[1] then return current end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`)
)

// swapSource takes the records, their names and a dedupe key; that key's TTL; and a name, an old and
// a new value for each swap.
const swapSource = `
if not redis.call('GET', KEYS[3]) then
  for at = 2, #ARGV, 3 do
    if (redis.call('HGET', KEYS[1], ARGV[at]) or '') ~= ARGV[at + 1] then return 0 end
  end
  for at = 2, #ARGV, 3 do
    if ARGV[at + 2] == '' then
      redis.call('HDEL', KEYS[1], ARGV[at])
      redis.call('ZREM', KEYS[2], ARGV[at])
    elseif redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 2]) == 1 then
      redis.call('ZADD', KEYS[2], 0, ARGV[at])
    end
  end
end
redis.call('SET', KEYS[3], '', 'PX', ARGV[1])
return 1`
