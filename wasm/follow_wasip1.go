package main

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/replica"
)

// followers holds each follower under its request until unfollow, so that its view outlasts a refusal.
var followers map[uint32]*replica.Follower

// follow returns the request that names the follower in the calls below.
//
//go:wasmexport follow
func follow() uint32 {
	f, err := local.Follow(firstKey())
	if !succeeded(err) {
		return 0
	}
	followers[uint32(f.Request())] = f
	return uint32(f.Request())
}

//go:wasmexport unfollow
func unfollow(request uint32) {
	local.Cancel(uint64(request))
	delete(followers, request)
}

//go:wasmexport delayFollow
func delayFollow(request uint32, now, millis float64) {
	followers[request].Delay(int64(now), int64(millis))
}

//go:wasmexport followConfirmed
func followConfirmed(request uint32) bool { return followers[request].Confirmed() }

//go:wasmexport viewCount
func viewCount(request uint32) float64 { return float64(followers[request].View().Count()) }

//go:wasmexport viewHas
func viewHas(request, id uint32) bool {
	bits := followers[request].View().Bits
	return bits != nil && bits.Get(id)
}

// viewRegisters puts nothing for a bitmap or a counter.
//
//go:wasmexport viewRegisters
func viewRegisters(request uint32) {
	if view := followers[request].View(); view.Registers != nil {
		putRanks(view.Registers)
	} else if view.IsMissing() {
		clear(ranks[:])
		putBytes(ranks[:])
	}
}

//go:wasmexport viewIDs
func viewIDs(request uint32) {
	if bits := followers[request].View().Bits; bits != nil {
		putIDs(bits)
	}
}

// viewChanges puts nothing if the view is as it was at the last call. Otherwise it puts the number of bits
// that were set and then, if asked, their ids and those of the bits that were cleared.
//
//go:wasmexport viewChanges
func viewChanges(request uint32, withIDs bool) {
	set, cleared, changed := followers[request].Changes()
	if changed {
		putNumber(float64(set.Count()))
	}
	if changed && withIDs {
		putIDs(set)
		putIDs(cleared)
	}
}

// putIDs puts little-endian 32-bit numbers in pieces, since the module's memory never shrinks.
func putIDs(bits *bitmap.Bitmap) {
	piece := ranks[:0]
	for id := range bits.All() {
		if piece = binary.LittleEndian.AppendUint32(piece, id); len(piece) == len(ranks) {
			putBytes(piece)
			piece = piece[:0]
		}
	}
	putBytes(piece)
}

// claim returns the sequence of its batch.
//
//go:wasmexport claim
func claim(now float64, id uint32) float64 {
	bits, err := local.Bitmap(firstKey())
	if !succeeded(err) {
		return 0
	}
	sequence, err := bits.Claim(int64(now), id)
	succeeded(err)
	return float64(sequence)
}
