package intake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// A counter's note is a record of the value that its last copy had: a version byte, and then the
// value in eight bytes. It is written before the counter moves, so a crash between the two never
// counts anything twice.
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

// noteCounters works out what each counter is to gain. The notes are written at once, so that they
// share commits.
func (in *Intake) noteCounters(ctx context.Context, merges []merge) error {
	var group sync.WaitGroup
	failures := make([]error, len(merges))
	for i := range merges {
		if m := &merges[i]; m.Type == store.Counter && m.refusal == nil {
			group.Go(func() { failures[i] = in.noteCounter(ctx, m) })
		}
	}
	group.Wait()
	failure := cmp.Or(failures...)
	if failure == nil {
		return nil
	}
	// No counter will move, so no note may say that it has.
	for i := range merges {
		if failures[i] == nil && merges[i].refusal == nil {
			if err := in.restoreNote(ctx, &merges[i]); err != nil {
				return err
			}
		}
	}
	return failure
}

func (in *Intake) noteCounter(ctx context.Context, m *merge) (err error) {
	name := noteName(m.Key)
	if m.oldNote, err = in.store.Record(ctx, name); err != nil {
		return err
	}
	var noted int64
	// A counter that is gone took the earlier copies with it.
	if m.held.Type != store.Missing && m.oldNote != nil {
		if len(m.oldNote) != noteSize || m.oldNote[0] != noteVersion {
			return fmt.Errorf("record %s is not of version %d", name, noteVersion)
		}
		noted = int64(binary.BigEndian.Uint64(m.oldNote[1:]))
	}
	if m.amount = m.Value - noted; (m.amount < m.Value) != (noted > 0) {
		m.refusal = fault.New(wire.CodeOutOfRange, "counter %.80q would move by more than 64 bits hold", m.Key)
		return nil
	}
	note := encodeNote(m.Value)
	if bytes.Equal(note, m.oldNote) {
		return nil
	}
	swapped, err := in.store.Swap(ctx, name, m.oldNote, note)
	if err == nil && !swapped {
		return fault.New(wire.CodeBusy, "another import is writing counter %.80q", m.Key)
	}
	return err
}

// restoreNote takes back the note of a counter that did not move.
func (in *Intake) restoreNote(ctx context.Context, m *merge) error {
	if m.Type != store.Counter {
		return nil
	}
	_, err := in.store.Swap(ctx, noteName(m.Key), encodeNote(m.Value), m.oldNote)
	return err
}
