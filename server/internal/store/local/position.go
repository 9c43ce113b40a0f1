package local

import "encoding/binary"

// position is the state of the store at the end of a group of the journal.
type position struct {
	group uint64
	// epoch counts the flushes, and keys is the number of keys. The journal only carries them.
	epoch uint32
	keys  int64
}

// positionSize is the length of an encoded position.
const positionSize = 20

// appendTo appends the encoded position to dst.
func (p position) appendTo(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, p.group), p.epoch)
	return binary.BigEndian.AppendUint64(dst, uint64(p.keys))
}

// cutPosition decodes a position from the start of data, and returns the rest.
func cutPosition(data []byte) (position, []byte, error) {
	if len(data) < positionSize {
		return position{}, nil, errDamaged
	}
	order := binary.BigEndian
	return position{order.Uint64(data), order.Uint32(data[8:]), int64(order.Uint64(data[12:]))}, data[positionSize:], nil
}
