package keys

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"

	"github.com/headcount/headcount/server/internal/store"
)

// lastCopy describes what an import last stored in a key, in the same batch. An HLL needs none.
type lastCopy struct {
	of    store.Type
	value int64
	bitmapCopy
}

type bitmapCopy struct {
	// Fingerprint covers a bitmap's parts, up to the one that starts at Offset.
	Fingerprint, Length, Offset uint64
}

// The first byte of a record tells both its version and the type of its key.
const counterVersion, bitmapVersion = 1, 2

var (
	counterFormat = store.Fixed[int64](counterVersion)
	bitmapFormat  = store.Fixed[bitmapCopy](bitmapVersion)

	lastCopyFormat = store.Format[lastCopy]{
		Encode: func(last lastCopy) []byte {
			if last.of == store.Counter {
				return counterFormat.Encode(last.value)
			}
			return bitmapFormat.Encode(last.bitmapCopy)
		},
		Decode: func(encoded []byte) (lastCopy, error) {
			if bytes.HasPrefix(encoded, []byte{counterVersion}) {
				value, err := counterFormat.Decode(encoded)
				return lastCopy{of: store.Counter, value: value}, err
			}
			copied, err := bitmapFormat.Decode(encoded)
			return lastCopy{of: store.Bitmap, bitmapCopy: copied}, err
		},
	}
)

// lastCopyID is a hash, since a key may be as long as a record's name.
func lastCopyID(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}
