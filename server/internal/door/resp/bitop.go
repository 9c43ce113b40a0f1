package resp

import (
	"strings"

	"github.com/headcount/headcount/core/bitmap"
)

// sources are one chunk of each of the keys from start to end. They are read one at a time, so that many
// take no more memory than two.
type sources struct {
	start, end int
	read       func(index int) *bitmap.Bitmap
}

func (s sources) first() *bitmap.Bitmap { return s.read(s.start) }
func (s sources) rest() sources         { return sources{s.start + 1, s.end, s.read} }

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
	if s.end-s.start == 1 {
		return result.Clone()
	}
	for i := s.start + 1; i < s.end; i++ {
		result = combine(result, s.read(i))
	}
	return result
}

func (s sources) inExactlyOne() *bitmap.Bitmap {
	seen, repeated := new(bitmap.Bitmap), new(bitmap.Bitmap)
	for i := s.start; i < s.end; i++ {
		source := s.read(i)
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
	length := s.tx.Combine(target, s.texts(keys), name == "NOT", func(from, to uint64, read func(int) *bitmap.Bitmap) *bitmap.Bitmap {
		result := operation.combine(sources{0, len(keys), read})
		if name == "NOT" {
			result.FlipRange(from, to)
			result.Compact()
		}
		return result
	})
	s.reply.integer(int64(length))
	return nil
}
