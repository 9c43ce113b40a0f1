package resp

import (
	"strings"

	"github.com/headcount/headcount/core/bitmap"
)

type bitmaps = []*bitmap.Bitmap

// operations build a result that shares no memory with their sources.
var operations = map[string]struct {
	leastSources int
	combine      func(sources bitmaps) *bitmap.Bitmap
}{
	"AND":   {1, func(all bitmaps) *bitmap.Bitmap { return fold(bitmap.And, all) }},
	"OR":    {1, func(all bitmaps) *bitmap.Bitmap { return fold(bitmap.Or, all) }},
	"XOR":   {1, func(all bitmaps) *bitmap.Bitmap { return fold(bitmap.Xor, all) }},
	"NOT":   {1, func(all bitmaps) *bitmap.Bitmap { return all[0].Clone() }},
	"DIFF":  {2, func(all bitmaps) *bitmap.Bitmap { return fold(bitmap.AndNot, all) }},
	"DIFF1": {2, func(all bitmaps) *bitmap.Bitmap { return bitmap.AndNot(fold(bitmap.Or, all[1:]), all[0]) }},
	"ANDOR": {2, func(all bitmaps) *bitmap.Bitmap { return bitmap.And(fold(bitmap.Or, all[1:]), all[0]) }},
	"ONE":   {1, inExactlyOne},
}

func fold(combine func(a, b *bitmap.Bitmap) *bitmap.Bitmap, sources bitmaps) *bitmap.Bitmap {
	if len(sources) == 1 {
		return sources[0].Clone()
	}
	result := sources[0]
	for _, source := range sources[1:] {
		result = combine(result, source)
	}
	return result
}

func inExactlyOne(sources bitmaps) *bitmap.Bitmap {
	seen, repeated := new(bitmap.Bitmap), new(bitmap.Bitmap)
	for _, source := range sources {
		repeated.Merge(bitmap.And(seen, source))
		seen.Merge(source)
	}
	return bitmap.AndNot(seen, repeated)
}

func bitop(s *session, arguments [][]byte) error {
	name, target, keys := strings.ToUpper(text(arguments[1])), text(arguments[2]), arguments[3:]
	operation, known := operations[name]
	switch {
	case !known || len(name) != len(arguments[1]):
		return errSyntax
	case name == "NOT" && len(keys) != 1:
		return refusal("ERR BITOP NOT must be called with a single source key.")
	case len(keys) < operation.leastSources:
		return refuse("ERR BITOP %s must be called with at least two source keys.", name)
	}
	sources, length := make(bitmaps, len(keys)), uint64(0)
	for i, key := range keys {
		value, _ := s.tx.Get(text(key))
		sources[i], length = value.Bits(), max(length, value.Len())
	}
	if s.reply.integer(int64(length)); length == 0 {
		s.tx.Delete(target)
		return nil
	}
	result := operation.combine(sources)
	if name == "NOT" {
		result.FlipRange(0, length*8)
		result.Compact()
	}
	s.tx.SetBitmap(target, result, length)
	return nil
}
