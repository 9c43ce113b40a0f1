package rewrite

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/store"
)

// maxPieces is 2 GiB, far more than a request can lead to.
const maxPieces = 1 << 16

var (
	errDamaged = errors.New("the records of a rewrite are damaged")

	headFormat = store.Fixed[head](1)
	// The head's version covers the pieces.
	pieceFormat = store.Format[[]byte]{
		Encode: func(piece []byte) []byte { return piece },
		Decode: func(piece []byte) ([]byte, error) { return piece, nil },
	}
)

// intentLog is the records turn/NAME and turn-piece/WRITER/N. While a name's head counts any pieces,
// they together hold its changes, as a gob.
type intentLog struct {
	heads  store.Table[head]
	pieces store.Table[[]byte]
}

func intentLogOf(records store.Records) intentLog {
	return intentLog{store.NewTable(records, "turn/", headFormat), store.NewTable(records, "turn-piece/", pieceFormat)}
}

type head struct {
	// Writer is new for each rewrite, and stays after it, so a head never has the same value twice.
	Writer [16]byte
	Pieces uint32
}

func (h head) cleared() head { return head{Writer: h.Writer} }

func (h head) pieceID(i int) string { return fmt.Sprintf("%x/%d", h.Writer[:], i) }

func (h head) mark(sequence uint64) *store.Mark {
	return &store.Mark{Scope: "turn", Writer: h.Writer, Sequence: sequence}
}

// intent is a rewrite's changes, and the records that hold them.
type intent struct {
	head
	pieces  [][]byte
	changes []store.Change
}

// savedChange is a store.Change for gob, which stores the names of its fields.
type savedChange struct {
	Op               store.Op
	Key              string
	Registers, Bits  []byte
	Amount, Deadline int64
	Length           uint64
	Entry            int
	// UnlessPositive qualifies a Delete. It is no Op of its own, so that the first release can still
	// finish the intent. That release implied it by a subtraction right before.
	UnlessPositive bool
}

func deletesAfterSubtracting(changes []store.Change, i int) bool {
	deletes := changes[i].Op == store.Delete || changes[i].Op == store.DeleteUnlessPositive
	return deletes && i > 0 && changes[i-1].Amount < 0 && changes[i-1].Key == changes[i].Key
}

func newIntent(changes []store.Change) *intent {
	plain := make([]savedChange, len(changes))
	for i, c := range changes {
		plain[i] = savedChange{Op: c.Op, Key: c.Key, Amount: c.Amount, Deadline: c.Deadline, Length: c.Length, Entry: c.Item}
		switch {
		case c.Op == store.DeleteUnlessPositive:
			plain[i].Op, plain[i].UnlessPositive = store.Delete, true
		case c.Registers != nil:
			plain[i].Registers = c.Registers.AppendDelta(nil)
		case c.Bits != nil:
			plain[i].Bits = c.Bits.AppendPortable(nil)
		}
	}
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(plain) // neither the type nor the buffer can fail
	plan := &intent{pieces: slices.Collect(slices.Chunk(encoded.Bytes(), store.MaxRecord)), changes: changes}
	plan.Pieces = uint32(len(plan.pieces))
	_, _ = rand.Read(plan.Writer[:]) // it never fails
	return plan
}

func parseChanges(encoded []byte) ([]store.Change, error) {
	var plain []savedChange
	err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&plain)
	changes := make([]store.Change, len(plain))
	for i := 0; i < len(plain) && err == nil; i++ {
		c := plain[i]
		changes[i] = store.Change{Op: c.Op, Key: c.Key, Amount: c.Amount, Deadline: c.Deadline, Length: c.Length, Item: c.Entry}
		switch c.Op {
		case store.Raise:
			changes[i].Registers, err = hll.ParseDelta(c.Registers)
		case store.SetBits, store.ClearBits:
			changes[i].Bits, err = bitmap.ParsePortable(c.Bits)
		case store.Delete:
			if c.UnlessPositive || deletesAfterSubtracting(changes, i) {
				changes[i].Op = store.DeleteUnlessPositive
			}
		case store.Increment, store.Expire:
		default:
			err = errDamaged
		}
	}
	if err != nil {
		return nil, errDamaged
	}
	return changes, nil
}

func (l intentLog) load(ctx context.Context, h head) (*intent, error) {
	if h.Pieces > maxPieces {
		return nil, errDamaged
	}
	plan, ids := &intent{head: h}, make([]string, h.Pieces)
	for i := range ids {
		ids[i] = h.pieceID(i)
	}
	rows, err := l.pieces.GetAll(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		plan.pieces = append(plan.pieces, row.Value)
	}
	plan.changes, err = parseChanges(bytes.Join(plan.pieces, nil))
	return plan, err
}

func (l intentLog) save(last store.Row[head], plan *intent) []store.Swap {
	swaps := []store.Swap{l.heads.Replace(last, plan.head)}
	for i, piece := range plan.pieces {
		swaps = append(swaps, l.pieces.Insert(plan.pieceID(i), piece))
	}
	return swaps
}

func (l intentLog) clear(name string, plan *intent) []store.Swap {
	swaps := []store.Swap{l.heads.Replace(l.heads.Holding(name, plan.head), plan.cleared())}
	for i, piece := range plan.pieces {
		swaps = append(swaps, l.pieces.Delete(l.pieces.Holding(plan.pieceID(i), piece)))
	}
	return swaps
}
