package resp

import (
	"strings"

	"github.com/headcount/headcount/core/bitmap"
)

// sources are read one at a time, so that many of them take no more memory than two.
type sources struct {
	keys [][]byte
	read func(key []byte) *bitmap.Bitmap
}

func (s sources) first() *bitmap.Bitmap { return s.read(s.keys[0]) }
func (s sources) rest() sources         { return sources{s.keys[1:], s.read} }

// operations build a result that shares no memory with their sources.
var operations = map[string]struct {
	minSources int
	combine    func(sources) *bitmap.Bitmap
}{
	"AND":   {1, func(s sources) *bitmap.Bitmap { return s.fold(bitmap.And) }},
	"OR":    {1, func(s sources) *bitmap.Bitmap { return s.fold(bitmap.Or) }},
	"XOR":   {1, func(s sources) *bitmap.Bitmap { return s.fold(bitmap.Xor) }},
	"NOT":   {1, func(s sources) *bitmap.Bitmap { return s.first().Clone() }},
	"DIFF":  {2, func(s sources) *bitmap.Bitmap { return s.fold(bitmap.AndNot) }},
	"DIFF1": {2, func(s sources) *bitmap.Bitmap { return bitmap.AndNot(s.rest().fold(bitmap.Or), s.first()) }},
	"ANDOR": {2, func(s sources) *bitmap.Bitmap { return bitmap.And(s.rest().fold(bitmap.Or), s.first()) }},
	"ONE":   {1, sources.inExactlyOne},
}

func (s sources) fold(combine func(a, b *bitmap.Bitmap) *bitmap.Bitmap) *bitmap.Bitmap {
	result := s.first()
	if len(s.keys) == 1 {
		return result.Clone()
	}
	for _, key := range s.keys[1:] {
		result = combine(result, s.read(key))
	}
	return result
}

func (s sources) inExactlyOne() *bitmap.Bitmap {
	seen, repeated := new(bitmap.Bitmap), new(bitmap.Bitmap)
	for _, key := range s.keys {
		source := s.read(key)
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
		return errorReply("ERR BITOP NOT must be called with a single source key.")
	case len(keys) < operation.minSources:
		return errorReplyf("ERR BITOP %s must be called with at least two source keys.", name)
	}
	var length uint64
	result := operation.combine(sources{keys, func(key []byte) *bitmap.Bitmap {
		value, _ := s.tx.Get(text(key))
		length = max(length, value.Len())
		return value.Bits()
	}})
	s.reply.integer(int64(length))
	if length == 0 {
		s.tx.Delete(target)
		return nil
	}
	if name == "NOT" {
		result.FlipRange(0, length*8)
		result.Compact()
	}
	s.tx.SetBitmap(target, result, length)
	return nil
}
