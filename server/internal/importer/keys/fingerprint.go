package keys

import "github.com/headcount/headcount/core/bitmap"

// fingerprint sums a hash of each byte that is not zero with its place. So the fingerprints of a
// bitmap's parts add up to that of the whole, wherever it was cut. It is stored, and so must not change.
func fingerprint(bits *bitmap.Bitmap) (sum uint64) {
	var window [128]byte
	for offset := uint64(0); ; offset += uint64(len(window)) {
		id, ok := bits.NextSet(offset * 8)
		if !ok {
			return sum
		}
		offset = uint64(id / 8)
		bits.ReadBytes(window[:], offset)
		for i, b := range window[:] {
			if b != 0 {
				sum += scramble((offset+uint64(i))<<8 | uint64(b))
			}
		}
	}
}

// scramble has the constants of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
