package sync

import (
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// maxDeltas is a few seconds of a key that is read in every round, so it covers a client that polls.
	maxDeltas = 256
	// updateOverhead is about what an Update takes beside its change, and deltaOverhead what a delta does in memory.
	updateOverhead = 6
	deltaOverhead  = 48
)

// history is a version of a followed value, and the deltas that led to it. It never changes, so all
// followers share its encodings. The zero value is that of a key that is yet to be read.
type history struct {
	version uint64
	value   wire.Value
	digest  uint64
	whole   []byte
	// deltas are the latest few, oldest first. Together they are no longer than whole.
	deltas []delta
}

type delta struct {
	// from is the digest of the value that change applies to.
	from   uint64
	change []byte
}

// next returns the history that ends in value, which is h if nothing has changed.
func (h *history) next(value wire.Value) (*history, error) {
	change := wire.AppendChange(nil, h.value, value)
	if len(change) == 0 && h.version > 0 {
		return h, nil
	}
	next := &history{version: h.version + 1, value: value, whole: wire.AppendValue(nil, value)}
	if len(next.whole) > wire.MaxFollowedBytes || value.Bits != nil && value.Bits.Count() > wire.MaxFollowedBits {
		return nil, store.ErrTooLargeToFollow
	}
	next.digest = value.Digest()
	if h.version == 0 {
		return next, nil
	}
	deltas := append(slices.Clip(h.deltas), delta{from: h.digest, change: change})
	first, room := len(deltas), len(next.whole)
	for first > 0 && len(deltas)-first < maxDeltas && len(deltas[first-1].change) <= room {
		first--
		room -= len(deltas[first].change) + updateOverhead
	}
	next.deltas = slices.Clone(deltas[first:])
	return next, nil
}

// versionOf returns the latest version that has a digest, or 0 if none is known.
func (h *history) versionOf(digest uint64) uint64 {
	if digest == h.digest {
		return h.version
	}
	for i, d := range slices.Backward(h.deltas) {
		if d.from == digest {
			return h.version - uint64(len(h.deltas)-i)
		}
	}
	return 0
}

// since returns the changes that bring a version up to date, at least one, and about their size as Updates.
func (h *history) since(version uint64) (deltas []delta, size int) {
	switch behind := h.version - version; {
	case behind == 0:
		deltas = []delta{{}}
	case version == 0 || behind > uint64(len(h.deltas)):
		deltas = []delta{{change: h.whole}}
	default:
		deltas = h.deltas[len(h.deltas)-int(behind):]
	}
	for _, d := range deltas {
		size += len(d.change) + updateOverhead
	}
	return deltas, size
}

// appendUpdates appends an Update for each delta. Only the last is up to date, so only it may be an answer.
func appendUpdates(message []byte, request uint64, deltas []delta, answer bool) []byte {
	for i, d := range deltas {
		message = wire.Append(message, wire.Update{Request: request, Answer: answer && i == len(deltas)-1, Change: d.change})
	}
	return message
}

func (h *history) memorySize() int {
	size := cap(h.whole)
	if h.value.Registers != nil {
		size += len(h.value.Registers.State())
	} else if h.value.Bits != nil {
		size += h.value.Bits.MemorySize()
	}
	for _, d := range h.deltas {
		size += cap(d.change) + deltaOverhead
	}
	return size
}
