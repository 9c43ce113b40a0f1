package bitmap

import (
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"
)

// The portable format (github.com/RoaringBitmap/RoaringFormatSpec), all little-endian:
//
//	without runs  u32 12346, u32 containers
//	with runs     u16 12347, u16 containers-1, a bit per container: is it runs?
//	descriptions  per container: u16 key, u16 count-1
//	offsets       per container: u32; left out when there are runs and under 4 containers
//	containers    array: u16 values; bitset: 1,024 u64; runs: u16 n, n × (u16 first, u16 length-1)
const (
	cookiePlain    = 12346
	cookieWithRuns = 12347
	offsetsFrom    = 4
)

// ErrCorrupt is what every error from ParsePortable wraps.
var ErrCorrupt = errors.New("bitmap: corrupt portable format")

// A corruption says what is wrong with the bytes.
type corruption string

func (c corruption) Error() string { return ErrCorrupt.Error() + ": " + string(c) }
func (c corruption) Unwrap() error { return ErrCorrupt }

const errTruncated = corruption("cut short")

// layout says where the parts of a header begin. There are offsets if offsets < end.
type layout struct{ descriptions, offsets, end int }

func headerLayout(containers int, withRuns bool) layout {
	l := layout{descriptions: 8}
	if withRuns {
		l.descriptions = 4 + (containers+7)/8
	}
	l.offsets = l.descriptions + 4*containers
	l.end = l.offsets
	if !withRuns || containers >= offsetsFrom {
		l.end += 4 * containers
	}
	return l
}

func (c *container) portableSize() int {
	if c.form == bitsetForm {
		return bitsetBytes
	}
	return 2 * (int(c.size) + btoi(c.form == runForm))
}

func (b *Bitmap) measure() (body int, withRuns bool) {
	for i := range b.containers {
		c := &b.containers[i]
		body += c.portableSize()
		withRuns = withRuns || c.form == runForm
	}
	return body, withRuns
}

// PortableSize returns how many bytes AppendPortable would add.
func (b *Bitmap) PortableSize() int {
	body, withRuns := b.measure()
	return headerLayout(len(b.containers), withRuns).end + body
}

// AppendPortable appends the bitmap in the Roaring portable format, which
// Roaring libraries in other languages read. Compact first for the fewest bytes.
func (b *Bitmap) AppendPortable(dst []byte) []byte {
	le, n := binary.LittleEndian, len(b.directory)
	body, withRuns := b.measure()
	l := headerLayout(n, withRuns)
	dst = slices.Grow(dst, l.end+body)
	out := dst[len(dst) : len(dst)+l.end+body]
	if withRuns {
		le.PutUint32(out, cookieWithRuns|uint32(n-1)<<16)
		clear(out[4:l.descriptions])
	} else {
		le.PutUint32(out, cookiePlain)
		le.PutUint32(out[4:], uint32(n))
	}
	at := l.end
	for i := range n {
		c := b.at(i)
		le.PutUint32(out[l.descriptions+4*i:], uint32(c.key)|uint32(c.count-1)<<16)
		if l.offsets < l.end {
			le.PutUint32(out[l.offsets+4*i:], uint32(at))
		}
		if c.form == runForm {
			out[4+i/8] |= 1 << (i % 8)
		}
		c.encode(out[at:])
		at += c.portableSize()
	}
	return dst[:len(dst)+at]
}

func (c *container) encode(out []byte) {
	values := c.values()
	switch c.form {
	case arrayForm:
		copyLittleEndian(out, valueBytes(values), 2)
	case bitsetForm:
		copyLittleEndian(out, c.bitset().bytes(), 8)
	default:
		binary.LittleEndian.PutUint16(out, c.size/2)
		for i := 1; i < len(values); i += 2 {
			binary.LittleEndian.PutUint32(out[2*i:], uint32(values[i-1])|uint32(values[i]-values[i-1])<<16)
		}
	}
}

// ParsePortable reads a bitmap in the Roaring portable format. It checks every
// byte, refuses any left over, keeps no reference to data, and allocates in
// proportion to len(data). The count is not so bounded: under 1 MB can hold
// every id.
func ParsePortable(data []byte) (*Bitmap, error) {
	le := binary.LittleEndian
	n, withRuns, err := parseCookie(data)
	if err != nil {
		return nil, err
	}
	l := headerLayout(n, withRuns)
	if len(data) < l.end+2*n {
		return nil, errTruncated
	}
	b := withRoom(n)
	var w workspace
	at, previousKey := l.end, -1
	for i := range n {
		description := le.Uint32(data[l.descriptions+4*i:])
		key, count := int(description&0xffff), int(description>>16)+1
		if key <= previousKey {
			return nil, corruption("keys out of order")
		}
		if l.offsets < l.end && uint64(le.Uint32(data[l.offsets+4*i:])) != uint64(at) {
			return nil, corruption("wrong container offset")
		}
		var c container
		var size int
		switch {
		case withRuns && data[4+i/8]>>(i%8)&1 != 0:
			c, size, err = w.parseRuns(data[at:])
		case count > arrayLimit:
			c, size, err = parseBitset(data[at:])
		default:
			c, size, err = parseArray(data[at:], count)
		}
		if err != nil {
			return nil, err
		}
		if int(c.count) != count {
			return nil, corruption("wrong container count")
		}
		b.stage(uint16(key), c)
		at, previousKey = at+size, key
	}
	if at != len(data) {
		return nil, corruption("bytes left over")
	}
	b.indexStaged()
	return b, nil
}

func parseCookie(data []byte) (containers int, withRuns bool, err error) {
	if len(data) < 8 {
		return 0, false, errTruncated
	}
	cookie, n := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
	switch {
	case cookie&0xffff == cookieWithRuns:
		return int(cookie>>16) + 1, true, nil
	case cookie != cookiePlain:
		return 0, false, corruption("unknown cookie")
	case n > containerSpan:
		return 0, false, corruption("too many containers")
	}
	return int(n), false, nil
}

func parseArray(data []byte, count int) (c container, size int, err error) {
	if size = 2 * count; len(data) < size {
		return c, 0, errTruncated
	}
	values := allocate(count)
	copyLittleEndian(valueBytes(values), data[:size], 2)
	if !ascends(values) {
		return c, 0, corruption("values out of order")
	}
	return adopt(arrayForm, values, count), size, nil
}

// ascends takes four values to a branch, since it is most of the time that parsing an array takes.
func ascends(values []uint16) bool {
	// A step that does not rise sets the sign.
	last, steps := -1, 0
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d := int(values[0]), int(values[1]), int(values[2]), int(values[3])
		steps |= (a + ^last) | (b + ^a) | (c + ^b) | (d + ^c)
		last = d
	}
	for _, v := range values {
		steps |= int(v) + ^last
		last = int(v)
	}
	return steps >= 0
}
func parseBitset(data []byte) (c container, size int, err error) {
	if len(data) < bitsetBytes {
		return c, 0, errTruncated
	}
	// Appending skips the zeroing that new would do, and 8,192 bytes come aligned.
	s := (*bitset)(unsafe.Pointer(&append([]byte(nil), data[:bitsetBytes]...)[0]))
	if !littleEndian() {
		copyLittleEndian(s.bytes(), data[:bitsetBytes], 8)
	}
	return fromBitset(s, s.count()), bitsetBytes, nil
}

// parseRuns joins runs that touch and drops the form where it does not pay: the
// format allows both, and a container allows neither.
func (w *workspace) parseRuns(data []byte) (c container, size int, err error) {
	if len(data) < 2 {
		return c, 0, errTruncated
	}
	if size = 2 + 4*int(binary.LittleEndian.Uint16(data)); len(data) < size {
		return c, 0, errTruncated
	}
	runs := w.buffer(size/2 - 1)
	n, count, end := 0, 0, -1
	for at := 2; at < size; at += 4 {
		run := binary.LittleEndian.Uint32(data[at:])
		first, length := int(run&0xffff), int(run>>16)+1
		if first < end || first+length > containerSpan {
			return c, 0, corruption("runs overlap or overflow")
		}
		if first > end {
			runs[n] = uint16(first)
			n += 2
		}
		count, end = count+length, first+length
		runs[n-1] = uint16(end - 1)
	}
	return fromRuns(runs[:n], count), size, nil
}

func valueBytes(values []uint16) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 2*len(values))
}

func (s *bitset) bytes() []byte { return (*[bitsetBytes]byte)(unsafe.Pointer(s))[:] }

func littleEndian() bool { return binary.NativeEndian.Uint16([]byte{1, 0}) == 1 }

// copyLittleEndian copies integers of the given width between this processor's
// byte order and little-endian, in either direction.
func copyLittleEndian(dst, src []byte, width int) {
	if littleEndian() {
		copy(dst, src)
		return
	}
	for i, octet := range src {
		dst[i^(width-1)] = octet
	}
}
