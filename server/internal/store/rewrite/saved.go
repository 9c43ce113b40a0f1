package rewrite

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

// The record turn/NAME is a head. While that counts any pieces, the records turn-piece/WRITER/N
// together hold the turn's changes, as a gob.
const (
	headPrefix    = "turn/"
	formatVersion = 1
	// maxPieces is 2 GiB, far more than a request can lead to.
	maxPieces = 1 << 16
)

var errFormat = fmt.Errorf("the records of a turn are not of version %d", formatVersion)

type head struct {
	Version uint8
	// Writer is new for each turn, and stays after it, so a head never has the same value twice.
	Writer wire.Writer
	Pieces uint32
}

func (h head) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, h)
	return encoded
}

func parseHead(value []byte) (h head, err error) {
	if size, err := binary.Decode(value, binary.BigEndian, &h); err != nil || size != len(value) || h.Version != formatVersion || h.Pieces > maxPieces {
		return h, errFormat
	}
	return h, nil
}

func (h head) pieceName(i int) string { return fmt.Sprintf("turn-piece/%x/%d", h.Writer[:], i) }

func (h head) mark(sequence uint64) *store.Mark {
	return &store.Mark{Scope: "turn", Writer: h.Writer, Sequence: sequence}
}

// saved is a turn's changes, and the records that hold them.
type saved struct {
	head
	pieces  [][]byte
	changes []store.Change
}

type savedChange struct {
	Op               store.Op
	Key              string
	Registers, Bits  []byte
	Amount, Deadline int64
	Length           uint64
	Entry            int
}

func newSaved(changes []store.Change) *saved {
	plain := make([]savedChange, len(changes))
	for i, c := range changes {
		plain[i] = savedChange{Op: c.Op, Key: c.Key, Amount: c.Amount, Deadline: c.Deadline, Length: c.Length, Entry: c.Entry}
		if c.Registers != nil {
			plain[i].Registers = c.Registers.AppendDelta(nil)
		} else if c.Bits != nil {
			plain[i].Bits = c.Bits.AppendPortable(nil)
		}
	}
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(plain) // neither the type nor the buffer can fail
	s := &saved{pieces: slices.Collect(slices.Chunk(encoded.Bytes(), store.MaxRecord)), changes: changes}
	s.head = head{Version: formatVersion, Pieces: uint32(len(s.pieces))}
	_, _ = rand.Read(s.Writer[:]) // it never fails
	return s
}

func load(ctx context.Context, keys store.Store, h head) (s *saved, err error) {
	s, names := &saved{head: h}, make([]string, h.Pieces)
	for i := range names {
		names[i] = h.pieceName(i)
	}
	if s.pieces, err = keys.Lookup(ctx, names...); err == nil {
		s.changes, err = parseChanges(bytes.Join(s.pieces, nil))
	}
	return s, err
}

func parseChanges(encoded []byte) ([]store.Change, error) {
	var plain []savedChange
	err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&plain)
	changes := make([]store.Change, len(plain))
	for i := 0; i < len(plain) && err == nil; i++ {
		c := plain[i]
		changes[i] = store.Change{Op: c.Op, Key: c.Key, Amount: c.Amount, Deadline: c.Deadline, Length: c.Length, Entry: c.Entry}
		switch c.Op {
		case store.Raise:
			changes[i].Registers, err = hll.ParseDelta(c.Registers)
		case store.SetBits, store.ClearBits:
			changes[i].Bits, err = bitmap.ParsePortable(c.Bits)
		case store.Increment, store.Delete, store.Expire:
		default:
			err = errFormat
		}
	}
	if err != nil {
		return nil, errFormat
	}
	return changes, nil
}

func (s *saved) saving(name string, oldHead []byte) []store.Swap {
	swaps := []store.Swap{{Name: headPrefix + name, Old: oldHead, Value: s.encode()}}
	for i, piece := range s.pieces {
		swaps = append(swaps, store.Swap{Name: s.pieceName(i), Value: piece})
	}
	return swaps
}

// clearing starts with the head.
func (s *saved) clearing(name string) []store.Swap {
	swaps := []store.Swap{{Name: headPrefix + name, Old: s.encode(), Value: head{formatVersion, s.Writer, 0}.encode()}}
	for i, piece := range s.pieces {
		swaps = append(swaps, store.Swap{Name: s.pieceName(i), Old: piece})
	}
	return swaps
}
