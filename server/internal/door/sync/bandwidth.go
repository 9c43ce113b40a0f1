package sync

import (
	"hash/maphash"
	"net/netip"
	"time"
)

// bandwidthWindow is the time to which Limits.UpdateBytes applies.
const bandwidthWindow = 10 * time.Second

// bandwidth limits the bytes of Updates that go to each address. Its size is fixed, so the rare addresses
// that share a slot share a limit, until the next window deals the slots anew.
type bandwidth struct {
	limit int
	ends  time.Time
	seed  maphash.Seed
	sent  [1 << 14]uint32
}

// spend reports whether an address may be sent more. The zero address, that of token holders, always may.
func (b *bandwidth) spend(address netip.Addr, bytes int, now time.Time) bool {
	if !address.IsValid() {
		return true
	}
	if now.After(b.ends) {
		b.ends, b.seed = now.Add(bandwidthWindow), maphash.MakeSeed()
		clear(b.sent[:])
	}
	sent := &b.sent[maphash.Comparable(b.seed, address)%uint64(len(b.sent))]
	if int(*sent) >= b.limit {
		return false
	}
	*sent += uint32(bytes)
	return true
}
