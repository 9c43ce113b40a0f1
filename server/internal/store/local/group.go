package local

import (
	"slices"
	"sync"
)

// A change of at least this many bytes is handed to the journal, not copied.
const largeChange = 64 << 10

// change is what a transaction hands to the journal.
type change struct {
	effects []byte
	// keys is how many more keys there are: than before or, if epoch is set, than none.
	keys  int64
	epoch uint32
}

// cost is about how long some effects take to replay, in bytes of small ones.
func cost(effects int) int64 { return int64(min(effects, largeChange+effects/16)) }

// replaces returns the key of a change that does nothing but put a whole value in it.
func (c *change) replaces() (key string, ok bool) {
	it, rest, err := cutItem(c.effects)
	return it.key, err == nil && len(rest) == 0 && it.effect == effectPut && it.namespace == public
}

// group is the effects that one sync makes durable.
type group struct {
	// small is room for a header, and then the small changes.
	small []byte
	large []largePiece
	size  int
	cost  int64
}

// largePiece is a large change, which comes before the bytes of small from at onwards.
type largePiece struct {
	at       int
	effects  []byte
	key      string
	replaces bool
}

var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (g *group) reset() {
	for _, piece := range g.large {
		largeBuffers.Put(&piece.effects)
	}
	*g = group{small: append(recycle(g.small, 2*eagerGroupSize), make([]byte, groupHeaderSize)...)}
}

// add takes a large change's buffer away from it.
func (g *group) add(c *change) {
	g.size, g.cost = g.size+len(c.effects), g.cost+cost(len(c.effects))
	if len(c.effects) < largeChange {
		g.small = append(g.small, c.effects...)
		return
	}
	piece := largePiece{at: len(g.small), effects: c.effects}
	piece.key, piece.replaces = c.replaces()
	c.effects = nil
	// A group is stored whole or not at all, so a value that it replaces again need not be in it.
	g.large = append(slices.DeleteFunc(g.large, func(old largePiece) bool {
		if !piece.replaces || !old.replaces || old.key != piece.key {
			return false
		}
		g.size, g.cost = g.size-len(old.effects), g.cost-cost(len(old.effects))
		largeBuffers.Put(&old.effects)
		return true
	}), piece)
}

func (g *group) pieces(pieces [][]byte) [][]byte {
	from := 0
	for _, piece := range g.large {
		if piece.at > from {
			pieces = append(pieces, g.small[from:piece.at])
		}
		pieces, from = append(pieces, piece.effects), piece.at
	}
	if from < len(g.small) {
		pieces = append(pieces, g.small[from:])
	}
	return pieces
}
