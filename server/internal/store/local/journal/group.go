package journal

import "slices"

// cost estimates the time to replay some bytes of effects, in bytes of small changes. Large ones replay
// faster.
func cost(effects int) int64 { return int64(min(effects, LargeChange+effects/16)) }

// group is the effects that one sync makes durable.
type group struct {
	// small holds space for the header, and then the small changes.
	small []byte
	large []largePiece
	size  int
	cost  int64
}

// largePiece is a large change. In the file it comes just before small[at:].
type largePiece struct {
	at       int
	effects  []byte
	key      string
	replaces bool
}

func (g *group) reset() {
	for _, piece := range g.large {
		largeBuffers.Put(&piece.effects)
	}
	*g = group{small: append(recycle(g.small, 2*eagerGroupSize), make([]byte, groupHeaderSize)...)}
}

// add appends a change. It copies a small one, and takes over a large one's buffer.
func (g *group) add(c *Change, replacedKey func([]byte) (string, bool)) {
	g.size, g.cost = g.size+len(c.Effects), g.cost+cost(len(c.Effects))
	if len(c.Effects) < LargeChange {
		g.small = append(g.small, c.Effects...)
		return
	}
	piece := largePiece{at: len(g.small), effects: c.Effects}
	piece.key, piece.replaces = replacedKey(c.Effects)
	c.Effects = nil
	// A group is stored whole or not at all, so it can drop a value that a later change in it replaces.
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
