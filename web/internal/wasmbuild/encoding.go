package wasmbuild

import (
	"encoding/binary"
	"errors"
	"math"
)

var errLayout = errors.New("the module is not laid out as Go's linker is known to do it")

// cursor reads WebAssembly's numbers and byte strings. After a failure it reads only zeros.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) fail() { c.rest, c.err = nil, errLayout }

func (c *cursor) take(size int) []byte {
	if size > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

func (c *cursor) byte() byte {
	if taken := c.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (c *cursor) unsigned() int {
	number, size := binary.Uvarint(c.rest)
	if size <= 0 || number > math.MaxInt32 {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return int(number)
}

func (c *cursor) signed() (number int64) {
	for shift := 0; shift < 70; shift += 7 {
		next := c.byte()
		number |= int64(next&0x7f) << shift
		if next < 0x80 {
			if next&0x40 != 0 {
				number |= -1 << (shift + 7)
			}
			return number
		}
	}
	c.fail()
	return 0
}

// count reads the length of a list, each of whose items takes a byte at least.
func (c *cursor) count() int {
	count := c.unsigned()
	if count > len(c.rest) {
		c.fail()
		return 0
	}
	return count
}

func (c *cursor) sized() []byte { return c.take(c.unsigned()) }

func (c *cursor) expect(want byte) {
	if c.byte() != want {
		c.fail()
	}
}

// end returns the cursor's error, or one if anything is left to read.
func (c *cursor) end() error {
	if len(c.rest) > 0 {
		c.fail()
	}
	return c.err
}

func appendUnsigned(dst []byte, number int) []byte { return binary.AppendUvarint(dst, uint64(number)) }

func appendSigned(dst []byte, number int64) []byte {
	for ; number < -64 || number > 63; number >>= 7 {
		dst = append(dst, byte(number)|0x80)
	}
	return append(dst, byte(number)&0x7f)
}

func appendSized(dst, content []byte) []byte {
	return append(appendUnsigned(dst, len(content)), content...)
}
