package keys

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/headcount/headcount/server/internal/store"
)

// A note's record is a format byte, and then numbers of eight bytes.
const (
	notePrefix = "import/"

	counterFormat, counterSize = 1, 9
	bitmapFormat, bitmapSize   = 2, 25
)

// note describes a key's last copy. It is stored in the batch that stores the copy. An HLL has none.
type note struct {
	of    store.Type
	value int64
	// fingerprint covers a bitmap's parts, up to the one that starts at offset.
	fingerprint, length, offset uint64
}

// noteName has a hash of the key, since a key may be as long as a record's name.
func noteName(key string) string {
	sum := sha256.Sum256([]byte(key))
	return notePrefix + base64.RawURLEncoding.EncodeToString(sum[:15])
}

func (n note) encode() []byte {
	add := binary.BigEndian.AppendUint64
	switch n.of {
	case store.Counter:
		return add([]byte{counterFormat}, uint64(n.value))
	case store.Bitmap:
		return add(add(add([]byte{bitmapFormat}, n.fingerprint), n.length), n.offset)
	default:
		return nil
	}
}

func parseNote(record []byte) (note, error) {
	number := func(i int) uint64 { return binary.BigEndian.Uint64(record[1+8*i:]) }
	switch {
	case len(record) == 0:
		return note{}, nil
	case record[0] == counterFormat && len(record) == counterSize:
		return note{of: store.Counter, value: int64(number(0))}, nil
	case record[0] == bitmapFormat && len(record) == bitmapSize:
		return note{of: store.Bitmap, fingerprint: number(0), length: number(1), offset: number(2)}, nil
	}
	return note{}, fmt.Errorf("unknown format %d of %d bytes", record[0], len(record))
}
