package wasmbuild

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

const (
	// A function's address is firstInTable plus its number, shifted left by addressShift.
	firstInTable = 0x1000
	addressShift = 16

	memoryPage = 64 << 10
)

// shrink rewrites a module that was linked with the small runtime.
func shrink(linked []byte) ([]byte, error) {
	m, err := parseModule(linked)
	if err != nil {
		return nil, err
	}
	if err := m.dropTracebackTables(); err != nil {
		return nil, err
	}
	inGo, err := m.passStackPointers()
	if err != nil {
		return nil, err
	}
	crashes, crash, err := m.boundsCrash()
	if err != nil {
		return nil, err
	}
	for _, f := range inGo {
		segments, err := splitSegments(f.body)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		} else if segments != nil {
			inlineCrashes(segments, crashes, crash)
			f.body = joinSegments(segments)
		}
		f.body = slices.Concat(enterFrame, f.body)
	}
	m.emptyUnusedFunctions()
	return m.encode(), nil
}

// dropTracebackTables zeroes the tables that only tracebacks, stack growth and Go's collector read, and
// lets memory start with no more than the data. The runtime's entry.s gives the addresses.
func (m *module) dropTracebackTables() error {
	address := code{instr(opI64Const, anyOperand), instr(opDrop, 0)}
	entry := m.at(m.exports["_initialize"])
	if entry == nil || !entry.body.opensWith(address, address, address) {
		return errLayout
	}
	from, to, end := entry.body[0].operand, entry.body[2].operand, entry.body[4].operand
	if from <= 0 || from > to || to > int64(len(m.image)) || end < int64(len(m.image)) || end > maxImage {
		return errLayout
	}
	clear(m.image[from:to])
	m.sections[memorySection] = appendUnsigned([]byte{1, 0}, int(end/memoryPage+1))
	return nil
}

// boundsCrash returns a test for the runtime's functions that report a bad index, and the code that stands for them all.
func (m *module) boundsCrash() (crashes func(callee int64) bool, crash code, err error) {
	reporter := slices.IndexFunc(m.functions, func(f *function) bool { return f.name == "runtime.miniOutOfBounds" })
	if reporter < 0 {
		return nil, nil, errLayout
	}
	crashes = func(callee int64) bool {
		f := m.at(callee)
		return f != nil && (strings.HasPrefix(f.name, "runtime.goPanicIndex") || strings.HasPrefix(f.name, "runtime.goPanicSlice"))
	}
	return crashes, code{instr(opLocalGet, localSP), instr(opCall, int64(m.imported+reporter)), instr(opUnreachable, 0)}, nil
}

// emptyUnusedFunctions empties those that are not exported, and that nothing calls or has the address of.
// The linker keeps some for the scheduler's sake, and others for methods that are never called.
func (m *module) emptyUnusedFunctions() {
	used, waiting := map[*function]bool{nil: true}, []*function(nil)
	use := func(index int64) {
		if f := m.at(index); !used[f] {
			used[f], waiting = true, append(waiting, f)
		}
	}
	useAddress := func(number int64) {
		if number%(1<<addressShift) == 0 && number>>addressShift >= firstInTable {
			use(number>>addressShift - firstInTable + int64(m.imported))
		}
	}
	for _, index := range m.exports {
		use(index)
	}
	for word := range slices.Chunk(m.image, 8) {
		var padded [8]byte
		copy(padded[:], word)
		useAddress(int64(binary.LittleEndian.Uint64(padded[:])))
	}
	for len(waiting) > 0 {
		f := waiting[0]
		waiting = waiting[1:]
		for _, i := range f.body {
			switch i.op {
			case opCall:
				use(i.operand)
			case opI64Const:
				useAddress(i.operand)
			}
		}
	}
	for _, f := range m.functions {
		if !used[f] {
			f.locals, f.body = []byte{0}, code{instr(opUnreachable, 0), instr(opEnd, 0)}
		}
	}
}
