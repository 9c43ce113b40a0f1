package main

import (
	"encoding/binary"
	"unsafe"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
)

const abiVersion = 3

// An import must not call an export, whose frames would overwrite those of the call under way.

//go:wasmimport headcount putNumber
func putNumber(number float64)

//go:wasmimport headcount putText
func putText(text string)

//go:wasmimport headcount putBytes
func putBytesAt(start *byte, size uint32)

//go:wasmimport headcount refuse
func refuse(code, message string)

func putBytes(data []byte) { putBytesAt(unsafe.SliceData(data), uint32(len(data))) }

//go:wasmexport handshake
func handshake(hostVersion uint32) uint32 {
	if hostVersion != abiVersion {
		refuse("version_mismatch", "headcount.mjs and headcount.wasm come from different versions")
	}
	return abiVersion
}

// input is global so that it outlives the call that lends it to the host.
var input []byte

//go:wasmexport reserve
func reserve(size uint32) *byte {
	input = make([]byte, size)
	return unsafe.SliceData(input)
}

// fields is the part of input that is yet to be read. A field lasts until the next call.
type fields []byte

func (f *fields) next() []byte {
	end := 4 + int(binary.LittleEndian.Uint32(*f))
	field := (*f)[4:end:end]
	*f = (*f)[end:]
	return field
}

var latestKey string

// key caches the latest key, so that repeated calls on one key do not allocate.
func (f *fields) key() string {
	if key := f.next(); string(key) != latestKey {
		latestKey = string(key)
	}
	return latestKey
}

func firstField() []byte {
	in := fields(input)
	return in.next()
}

func firstKey() string {
	in := fields(input)
	return in.key()
}

// succeeded passes any error to the host.
func succeeded(err error) bool {
	if err != nil {
		refuse(string(codeOf(err)), err.Error())
	}
	return err == nil
}

// codeOf compares errors directly. The core wraps none of these, and errors.Is needs more of a runtime than is linked.
func codeOf(err error) wire.Code {
	switch err { //nolint:errorlint // as above
	case replica.ErrInvalidKey:
		return wire.CodeInvalidKey
	case replica.ErrTooManyKeys, replica.ErrTooManyRequests:
		return wire.CodeTooLarge
	case replica.ErrOverflow:
		return wire.CodeOutOfRange
	case replica.ErrTooOld:
		return wire.CodeTooOld
	case replica.ErrNewerRecord:
		return wire.CodeUnsupported
	case replica.ErrBacklogFull:
		return "backlog_full"
	}
	return wire.CodeMalformed
}
