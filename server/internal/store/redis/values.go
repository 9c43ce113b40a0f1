package redis

import (
	"context"
	"strconv"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

// smallValueScript returns a key's type and its bytes, or nothing if it has more than ARGV[1] of them.
var smallValueScript = withTypes(" flags=no-writes", `
local kind = typeOf(KEYS[1])
if kind == '' or kind == 'other' then return { '', '' } end
if redis.call('STRLEN', KEYS[1]) > tonumber(ARGV[1]) then return {} end
return { kind, redis.call('GET', KEYS[1]) }`)

// SmallValues reads the values of at most a chunk's size in one round trip, for store.EachValue. It has
// nil for the others, and for any that it cannot parse.
func (s *Store) SmallValues(ctx context.Context, keys ...string) ([]*wire.Value, error) {
	values := make([]*wire.Value, len(keys))
	return values, s.each(ctx, len(keys), func(i int) *request { return smallValueScript.call(keys[i:i+1], chunkBytes) }, func(i int, r *request) error {
		if fields, _ := r.reply.([]any); len(fields) == 2 {
			kind, _ := fields[0].(string)
			text, _ := fields[1].(string)
			values[i] = parseValue(store.Type(kind), text)
		}
		return nil
	})
}

func parseValue(kind store.Type, text string) *wire.Value {
	var value wire.Value
	var err error
	switch kind {
	case store.HLL:
		value.Registers, err = hll.ParseRedis([]byte(text))
	case store.Bitmap:
		value.Bits = new(bitmap.Bitmap)
		value.Bits.WriteBytes([]byte(text), 0)
		value.Bits.Compact()
	case store.Counter:
		value.IsCounter = true
		value.Amount, err = strconv.ParseInt(text, 10, 64)
	}
	if err != nil {
		return nil
	}
	return &value
}
