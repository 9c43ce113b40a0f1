package bitmap

import (
	"encoding/binary"
	"iter"
	"slices"
)

// PortablePieces yields, piece by piece, what AppendPortable would give for the union of some parts,
// without holding more than the header and one part. A piece is valid until the next is asked for.
//
// The parts must ascend, and no two may have ids with the same high 16 bits. The header comes first
// and describes them all, so parts is ranged over twice, and must yield the same bitmaps both times.
func PortablePieces(parts iter.Seq[*Bitmap]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !yield(portableHeader(parts)) {
			return
		}
		var piece []byte
		for part := range parts {
			size, _ := part.measure()
			piece = slices.Grow(piece[:0], size)[:size]
			at := 0
			for i := range part.directory {
				c := part.at(i)
				c.encode(piece[at:])
				at += c.portableSize()
			}
			if !yield(piece) {
				return
			}
		}
	}
}

func portableHeader(parts iter.Seq[*Bitmap]) []byte {
	type outline struct {
		description uint32
		size        uint16
		isRuns      bool
	}
	var outlines []outline
	withRuns := false
	for part := range parts {
		for i := range part.directory {
			c := part.at(i)
			outlines = append(outlines, outline{uint32(c.key) | uint32(c.count-1)<<16, uint16(c.portableSize()), c.form == runForm})
			withRuns = withRuns || c.form == runForm
		}
	}
	le, n := binary.LittleEndian, len(outlines)
	l := headerLayout(n, withRuns)
	header, at := make([]byte, l.end), l.end
	if withRuns {
		le.PutUint32(header, cookieWithRuns|uint32(n-1)<<16)
	} else {
		le.PutUint32(header, cookiePlain)
		le.PutUint32(header[4:], uint32(n))
	}
	for i, o := range outlines {
		le.PutUint32(header[l.descriptions+4*i:], o.description)
		if l.offsets < l.end {
			le.PutUint32(header[l.offsets+4*i:], uint32(at))
		}
		if o.isRuns {
			header[4+i/8] |= 1 << (i % 8)
		}
		at += int(o.size)
	}
	return header
}
