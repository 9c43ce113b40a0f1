package logs

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/headcount/headcount/server/internal/store"
)

// A site's ledger holds the fingerprints of its counted requests, in records called sheets:
//
//	log/SITE           version (1 byte), era (8 bytes)
//	log/SITE/LEVEL/N   the same, then fingerprints of 6 bytes, in order
//
// A fingerprint goes on the first sheet with room among those of its hour (level 0), its minute (1)
// and its second (2 and up). So a quiet site has few sheets, a busy one reads few for a chunk, and a
// full sheet never changes. A sheet of another era is empty.
const (
	ledgerVersion   = 1
	headerSize      = 9
	fingerprintSize = 6
	fingerprintMask = 1<<(8*fingerprintSize) - 1
	sheetCapacity   = 4096
)

// eraKey is a key, unlike the ledger, so FLUSHALL removes it along with the figures.
func eraKey(site string) string { return "hc:" + site + ":imported" }

type sheetID struct{ level, period int64 }

type sheet struct {
	stored []byte
	// fingerprints is sorted.
	fingerprints []uint64
	changed      bool
}

// ledger is one chunk's view of a site's ledger.
type ledger struct {
	store  store.Store
	name   string
	header []byte
	sheets map[sheetID]*sheet
}

// openLedger starts a new era if the era's key is gone.
func openLedger(ctx context.Context, keys store.Store, site string) (*ledger, error) {
	l := &ledger{store: keys, name: "log/" + site, sheets: map[sheetID]*sheet{}}
	for {
		// The record is read before the key, so that of two who find no key only one can swap it.
		var err error
		if l.header, err = l.read(ctx, l.name); err != nil {
			return nil, err
		}
		infos, err := keys.Stat(ctx, eraKey(site))
		if err != nil {
			return nil, err
		}
		var era uint64
		if l.header != nil {
			if infos[0].Type != store.Missing {
				return l, nil
			}
			era = binary.BigEndian.Uint64(l.header[1:])
		}
		if _, err := keys.Apply(ctx, store.Batch{
			Changes: []store.Change{{Op: store.Increment, Key: eraKey(site), Amount: 1}},
			Swaps:   []store.Swap{{Name: l.name, Old: l.header, Value: binary.BigEndian.AppendUint64([]byte{ledgerVersion}, era+1)}},
		}); err != nil {
			return nil, err
		}
	}
}

func (l *ledger) read(ctx context.Context, name string) ([]byte, error) {
	stored, err := l.store.Record(ctx, name)
	if stored != nil && (len(stored) < headerSize || stored[0] != ledgerVersion || (len(stored)-headerSize)%fingerprintSize != 0) {
		return nil, fmt.Errorf("record %s is not of version %d", name, ledgerVersion)
	}
	return stored, err
}

func (l *ledger) nameOf(id sheetID) string {
	return l.name + "/" + strconv.FormatInt(id.level, 10) + "/" + strconv.FormatInt(id.period, 10)
}

func (l *ledger) sheet(ctx context.Context, id sheetID) (*sheet, error) {
	if s := l.sheets[id]; s != nil {
		return s, nil
	}
	stored, err := l.read(ctx, l.nameOf(id))
	if err != nil {
		return nil, err
	}
	s := &sheet{stored: stored}
	if stored != nil && slices.Equal(stored[:headerSize], l.header) {
		for packed := range slices.Chunk(stored[headerSize:], fingerprintSize) {
			s.fingerprints = append(s.fingerprints, uint64(binary.LittleEndian.Uint32(packed))|uint64(binary.LittleEndian.Uint16(packed[4:]))<<32)
		}
	}
	l.sheets[id] = s
	return s, nil
}

// enter adds a fingerprint, and reports whether it is new.
func (l *ledger) enter(ctx context.Context, second int64, fingerprint uint64) (bool, error) {
	fingerprint &= fingerprintMask
	spans := [...]int64{3600, 60, 1}
	for level := int64(0); ; level++ {
		s, err := l.sheet(ctx, sheetID{level, second / spans[min(level, 2)]})
		if err != nil {
			return false, err
		}
		at, found := slices.BinarySearch(s.fingerprints, fingerprint)
		if found {
			return false, nil
		}
		if len(s.fingerprints) < sheetCapacity {
			s.fingerprints, s.changed = slices.Insert(s.fingerprints, at, fingerprint), true
			return true, nil
		}
	}
}

// swaps store what was entered, unless another import has written to the same sheets.
func (l *ledger) swaps() (swaps []store.Swap) {
	for id, s := range l.sheets {
		if !s.changed {
			continue
		}
		value := slices.Clone(l.header)
		for _, fingerprint := range s.fingerprints {
			value = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(value, uint32(fingerprint)), uint16(fingerprint>>32))
		}
		swaps = append(swaps, store.Swap{Name: l.nameOf(id), Old: s.stored, Value: value})
	}
	return swaps
}
