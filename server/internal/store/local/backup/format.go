// Package backup owns the format of a backup file, and the replacing of a store's folder by a restore.
// The store decides what goes into a backup, and builds the new folder.
//
// Invariants:
//   - Read and Verify succeed only for a whole backup whose checksum is right.
//   - A restore touches the old folder only once the new one is complete, and never deletes old data.
//   - A restore that was interrupted is never mistaken for an empty store.
package backup

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/wire"
)

// A backup is one zstd stream that holds fileMagic, the version as a number, and then items: a
// type byte, a sized name and a sized value. Its pairs may be newer than its checkpoint, and the
// groups since then make them consistent, as they do after a crash.
const (
	fileMagic     = "headcount backup\n"
	formatVersion = 1

	itemGroup = 'j' // a position, and the group's effects
	itemPair  = 'p' // a key in Pebble, and its value
	itemEnd   = 'z' // no name, and the SHA-256 of all that comes before this item

	windowSize = 1 << 20
	// maxItemName is well above the longest key in Pebble.
	maxItemName = 8 * wire.MaxKey
)

// appendItemHeader appends all of an item but the bytes of its value.
func appendItemHeader(dst []byte, kind byte, name []byte, valueSize int) []byte {
	dst = binary.AppendUvarint(append(dst, kind), uint64(len(name)))
	return binary.AppendUvarint(append(dst, name...), uint64(valueSize))
}
