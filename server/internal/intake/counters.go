package intake

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// A counter's note is a record of the value that its last copy had: a version byte, and then the
// value in eight bytes. It is stored in the batch that moves the counter.
const (
	notePrefix  = "import/"
	noteVersion = 1
	noteSize    = 9
)

// noteName has a hash of the key, since a key may be as long as a record's name.
func noteName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return notePrefix + base64.RawURLEncoding.EncodeToString(sum[:15])
}

func encodeNote(value int64) []byte {
	return binary.BigEndian.AppendUint64([]byte{noteVersion}, uint64(value))
}

// planCounter works out what a counter is to gain, and how its note changes with it.
func (in *Intake) planCounter(ctx context.Context, m *merge) error {
	name := noteName(m.Key)
	note, err := in.store.Record(ctx, name)
	if err != nil {
		return err
	}
	var noted int64
	// A counter that is gone took the earlier copies with it.
	if m.held.Type != store.Missing && note != nil {
		if len(note) != noteSize || note[0] != noteVersion {
			return fmt.Errorf("record %s is not of version %d", name, noteVersion)
		}
		noted = int64(binary.BigEndian.Uint64(note[1:]))
	}
	m.amount, m.swaps = m.Value-noted, []store.Swap{{Name: name, Old: note, Value: encodeNote(m.Value)}}
	if (m.amount < m.Value) != (noted > 0) {
		m.refusal = fault.New(wire.CodeOutOfRange, "counter %.80q would move by more than 64 bits hold", m.Key)
	}
	return nil
}

// restoreNote takes back the note of a counter that refused to move.
func (in *Intake) restoreNote(ctx context.Context, m *merge) (err error) {
	for _, swap := range m.swaps {
		_, err = in.store.Swap(ctx, swap.Name, swap.Value, swap.Old)
	}
	return err
}
