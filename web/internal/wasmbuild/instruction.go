package wasmbuild

import (
	"encoding/binary"
	"slices"
)

type opcode byte

const (
	opUnreachable  opcode = 0x00
	opNop          opcode = 0x01
	opBlock        opcode = 0x02
	opLoop         opcode = 0x03
	opIf           opcode = 0x04
	opElse         opcode = 0x05
	opEnd          opcode = 0x0b
	opBr           opcode = 0x0c
	opBrIf         opcode = 0x0d
	opBrTable      opcode = 0x0e
	opReturn       opcode = 0x0f
	opCall         opcode = 0x10
	opCallIndirect opcode = 0x11
	opDrop         opcode = 0x1a
	opSelect       opcode = 0x1b
	opLocalGet     opcode = 0x20
	opLocalSet     opcode = 0x21
	opLocalTee     opcode = 0x22
	opGlobalGet    opcode = 0x23
	opGlobalSet    opcode = 0x24
	opFirstLoad    opcode = 0x28
	opI64Store     opcode = 0x37
	opLastStore    opcode = 0x3e
	opMemorySize   opcode = 0x3f
	opMemoryGrow   opcode = 0x40
	opI32Const     opcode = 0x41
	opI64Const     opcode = 0x42
	opF32Const     opcode = 0x43
	opF64Const     opcode = 0x44
	opFirstNumeric opcode = 0x45
	opI32Add       opcode = 0x6a
	opI32Sub       opcode = 0x6b
	opI64ShrU      opcode = 0x88
	opI32Wrap      opcode = 0xa7
	opLastNumeric  opcode = 0xc4
	opPrefixed     opcode = 0xfc

	// These follow opPrefixed. The eight before them are conversions.
	memoryCopy = 10
	memoryFill = 11

	// noResult is the type of a block that leaves no value, as a signed number.
	noResult = -0x40
)

// instruction is one of the instructions that Go emits.
type instruction struct {
	op opcode
	// operand is a constant, an index, a depth, a block's type, a memory offset or a prefixed opcode.
	operand int64
	// alignment is that of a load or a store, and depths are those of a br_table.
	alignment int
	depths    []int
}

func instr(op opcode, operand int64) instruction { return instruction{op: op, operand: operand} }

func (op opcode) opensBlock() bool { return op == opBlock || op == opLoop || op == opIf }

func (op opcode) accessesMemory() bool { return opFirstLoad <= op && op <= opLastStore }

func (op opcode) takesIndex() bool {
	return op == opBr || op == opBrIf || op == opCall || opLocalGet <= op && op <= opGlobalSet || op == opMemorySize || op == opMemoryGrow
}

func (op opcode) isSigned() bool { return op.opensBlock() || op == opI32Const || op == opI64Const }

func (op opcode) isBare() bool {
	return opFirstNumeric <= op && op <= opLastNumeric || slices.Contains([]opcode{opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect}, op)
}

// zeroBytes returns how many follow the operand. Each names the one table or the one memory.
func (i instruction) zeroBytes() int {
	switch {
	case i.op == opPrefixed && i.operand == memoryCopy:
		return 2
	case i.op == opPrefixed && i.operand == memoryFill, i.op == opCallIndirect:
		return 1
	}
	return 0
}

func (c *cursor) instruction() instruction {
	i := instruction{op: opcode(c.byte())}
	switch {
	case i.op.isBare():
	case i.op.isSigned():
		i.operand = c.signed()
	case i.op.takesIndex(), i.op == opCallIndirect, i.op == opPrefixed:
		i.operand = int64(c.unsigned())
	case i.op.accessesMemory():
		i.alignment, i.operand = c.unsigned(), int64(c.unsigned())
	case i.op == opBrTable:
		for range c.count() + 1 {
			i.depths = append(i.depths, c.unsigned())
		}
	case i.op == opF32Const, i.op == opF64Const:
		var bits [8]byte
		copy(bits[:], c.take(floatSize(i.op)))
		i.operand = int64(binary.LittleEndian.Uint64(bits[:]))
	default:
		c.fail()
	}
	if i.op == opPrefixed && i.operand > 7 && i.zeroBytes() == 0 {
		c.fail()
	}
	for range i.zeroBytes() {
		c.expect(0)
	}
	return i
}

func floatSize(op opcode) int { return 4 << (op - opF32Const) }

func (i instruction) appendTo(dst []byte) []byte {
	dst = append(dst, byte(i.op))
	switch {
	case i.op.isBare():
	case i.op.isSigned():
		dst = appendSigned(dst, i.operand)
	case i.op.accessesMemory():
		dst = appendUnsigned(appendUnsigned(dst, i.alignment), int(i.operand))
	case i.op == opBrTable:
		dst = appendUnsigned(dst, len(i.depths)-1)
		for _, depth := range i.depths {
			dst = appendUnsigned(dst, depth)
		}
	case i.op == opF32Const, i.op == opF64Const:
		dst = binary.LittleEndian.AppendUint64(dst, uint64(i.operand))[:len(dst)+floatSize(i.op)]
	default:
		dst = appendUnsigned(dst, int(i.operand))
	}
	return append(dst, make([]byte, i.zeroBytes())...)
}

// code is a run of instructions. As a pattern, its operands may be anyOperand.
type code []instruction

const anyOperand = -1 << 63

// startsWith reports whether the code starts with the patterns, one after another, and how long they are.
func (c code) startsWith(patterns ...code) (length int, ok bool) {
	for _, pattern := range patterns {
		for _, want := range pattern {
			if length == len(c) || c[length].op != want.op || want.operand != anyOperand && c[length].operand != want.operand {
				return 0, false
			}
			length++
		}
	}
	return length, true
}

func (c code) opensWith(patterns ...code) bool {
	_, ok := c.startsWith(patterns...)
	return ok
}
