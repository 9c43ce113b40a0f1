package main

import (
	"encoding/binary"
	"errors"
	"slices"
)

const (
	wasmHeaderSize = 8
	dataSection    = 11
	opI32Const     = 0x41
	opEnd          = 0x0b
	maxImageSize   = 64 << 20
)

var errModuleLayout = errors.New("the module is not laid out as Go's linker is known to do it")

// joinSegments rewrites a module's data as one segment, which gives memory the same contents.
//
// Go's linker cuts the data at every run of zeros, into some 40,000 segments. Their addresses
// compress far worse than the zeros would: joining them saves 70 kB of gzip.
func joinSegments(module []byte) ([]byte, error) {
	in := cursor{rest: module}
	joined := slices.Clone(in.take(wasmHeaderSize))
	for len(in.rest) > 0 {
		id := in.take(1)[0]
		section := in.take(in.number())
		if id == dataSection {
			image, err := memoryImage(section)
			if err != nil {
				return nil, err
			}
			section = append(binary.AppendUvarint([]byte{1, 0, opI32Const, 0, opEnd}, uint64(len(image))), image...)
		}
		joined = append(binary.AppendUvarint(append(joined, id), uint64(len(section))), section...)
	}
	return joined, in.err
}

// memoryImage returns what a data section puts in memory, from address 0.
func memoryImage(section []byte) ([]byte, error) {
	var image []byte
	in := cursor{rest: section}
	for segments := in.number(); segments > 0 && in.err == nil; segments-- {
		in.expect(0) // active, in memory 0
		in.expect(opI32Const)
		address := in.number() // signed, but an address is never negative
		in.expect(opEnd)
		data := in.take(in.number())
		image = append(image, make([]byte, max(0, address+len(data)-len(image)))...)
		copy(image[address:], data)
	}
	if len(in.rest) > 0 {
		in.fail()
	}
	return image, in.err
}

// cursor reads LEB128 numbers and byte strings. After a failure it reads only zeros.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) fail() { c.rest, c.err = nil, errModuleLayout }

func (c *cursor) number() int {
	number, size := binary.Uvarint(c.rest)
	if size <= 0 || number > maxImageSize {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return int(number)
}

func (c *cursor) expect(want int) {
	if c.number() != want {
		c.fail()
	}
}

func (c *cursor) take(size int) []byte {
	if size > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}
