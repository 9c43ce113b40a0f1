package wasmbuild

import (
	"fmt"
	"slices"
)

// Go compiles each function so that it can be left in the middle of any call, and entered there again:
// that is how it switches goroutines. A function takes the place at which to start, and returns whether
// its caller must leave too. The stack pointer is a global, and each call pushes a return address.
//
// Nothing is ever left in this way here. So a function takes its caller's stack pointer, and returns nothing:
//
//	SP -= 8; *SP = return address; leave := f(0); reload SP; if leave { return 1 }    becomes    f(SP)
//
// The word for the return address stays in each frame, since the compiler's offsets count it.

const (
	globalSP = 0
	// Go's functions have these two locals first. passStackPointers swaps them, so that SP is the parameter.
	goPlace, goSP = 0, 1
	localSP       = goPlace
	localPlace    = goSP

	returnAddressSize = 8
)

var (
	reloadSP   = code{instr(opGlobalGet, globalSP), instr(opLocalSet, goSP)}
	storeSP    = code{instr(opLocalTee, goSP), instr(opGlobalSet, globalSP)}
	pushReturn = slices.Concat(
		code{instr(opLocalGet, goSP), instr(opI32Const, returnAddressSize), instr(opI32Sub, 0)}, storeSP,
		code{instr(opLocalGet, goSP), instr(opI64Const, anyOperand), instr(opI64Store, 0)})
	popFrame = slices.Concat(code{instr(opLocalGet, goSP), instr(opI32Const, anyOperand), instr(opI32Add, 0)}, storeSP)

	callDirectly = code{instr(opI32Const, 0), instr(opCall, anyOperand)}
	// A function's address is its place in the table, shifted left of a place in the function.
	tableIndex     = code{instr(opI64Const, addressShift), instr(opI64ShrU, 0), instr(opI32Wrap, 0)}
	callIndirectly = slices.Concat(tableIndex, code{instr(opLocalSet, goPlace), instr(opI32Const, 0), instr(opLocalGet, goPlace), instr(opCallIndirect, 0)})

	leaveIfTold = code{instr(opBrIf, anyOperand)}
	trapIfTold  = code{instr(opIf, noResult), instr(opUnreachable, 0), instr(opEnd, 0)}
	returnZero  = code{instr(opI32Const, 0), instr(opReturn, 0)}
	// leaving ends a function that has leaveIfTold. The first end is that of the block which they branch to.
	leaving = code{instr(opEnd, 0), instr(opI32Const, 1), instr(opEnd, 0)}

	// An export's wrapper has no locals of Go's, and starts the scheduler if it is told to leave.
	wrapperPush = code{
		instr(opGlobalGet, globalSP), instr(opI32Const, returnAddressSize), instr(opI32Sub, 0), instr(opGlobalSet, globalSP),
		instr(opGlobalGet, globalSP), instr(opI64Const, anyOperand), instr(opI64Store, 0),
	}
	wrapperSchedule = slices.Concat(code{instr(opIf, noResult), instr(opI64Const, anyOperand)}, tableIndex, code{instr(opCall, anyOperand), instr(opEnd, 0)})
)

// callRewriter has what the rewriting of one function needs to know of all.
type callRewriter struct {
	*module
	// inGo has the functions with Go's convention. The others are exports' wrappers and some assembly.
	inGo      map[*function]bool
	signature int
}

// passStackPointers changes the calling convention, and returns the functions that now have the new one.
func (m *module) passStackPointers() (rewritten []*function, err error) {
	r := callRewriter{module: m, inGo: map[*function]bool{}, signature: m.addSignature()}
	for _, f := range m.functions {
		r.inGo[f] = f.body.opensWith(reloadSP)
	}
	for _, f := range m.functions {
		if !r.inGo[f] {
			f.body = r.rewriteOther(f.body)
		} else if f.body, err = r.rewriteGo(f.body); err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		} else {
			f.signature, rewritten = r.signature, append(rewritten, f)
		}
	}
	return rewritten, nil
}

// addSignature adds that of a function with one i32 parameter and no result, and returns its index.
func (m *module) addSignature() int {
	types := cursor{rest: m.sections[typeSection]}
	count := types.unsigned()
	m.sections[typeSection] = slices.Concat(appendUnsigned(nil, count+1), types.rest, []byte{0x60, 1, 0x7f, 0})
	return count
}

// rewriteGo leaves out the instructions that start the new body: see enterFrame.
func (r callRewriter) rewriteGo(body code) (rewritten code, err error) {
	if end := len(body) - len(leaving); end > 0 && body[end:].opensWith(leaving) {
		// Drop that block, which is the outermost, and its end.
		body = slices.Concat(body[:len(reloadSP)], body[min(len(reloadSP)+1, end):end], code{instr(opEnd, 0)})
	}
	for len(body) > 0 {
		next, length := r.rewriteNext(body)
		if length == 0 {
			return nil, fmt.Errorf("%w: a call or a use of the stack pointer is of an unknown form", errLayout)
		}
		rewritten, body = append(rewritten, next...), body[length:]
	}
	return rewritten, nil
}

// enterFrame starts each rewritten function.
var enterFrame = code{instr(opLocalGet, localSP), instr(opI32Const, returnAddressSize), instr(opI32Sub, 0), instr(opLocalSet, localSP)}

// rewriteNext returns what replaces the first length instructions. Length is 0 if they are not understood.
func (r callRewriter) rewriteNext(body code) (next code, length int) {
	sp := code{instr(opLocalGet, localSP)}
	if length, ok := body.startsWith(pushReturn); ok {
		// The frame of 8 bytes that starts a function can look like a push too, but no call follows it.
		if call, size := r.rewriteCall(body[length:], sp); size > 0 {
			for _, check := range []code{leaveIfTold, trapIfTold} {
				if rest, ok := body[length+size:].startsWith(check); ok {
					return call, length + size + rest
				}
			}
			return nil, 0
		}
	}
	// A jump to another function hands on this one's word for the return address.
	if call, size := r.rewriteCall(body, append(sp, instr(opI32Const, returnAddressSize), instr(opI32Add, 0))); size > 0 && body[size:].opensWith(code{instr(opReturn, 0)}) {
		return call, size
	}
	for _, epilogue := range [][]code{{popFrame, popFrame, returnZero}, {popFrame, returnZero}} {
		if length, ok := body.startsWith(epilogue...); ok {
			return code{instr(opReturn, 0)}, length
		}
	}
	i := body[0]
	switch {
	case body.opensWith(reloadSP):
		return nil, len(reloadSP)
	case body.opensWith(storeSP):
		return code{instr(opLocalSet, localSP)}, len(storeSP)
	case i.op == opCallIndirect, i.op == opCall && r.inGo[r.at(i.operand)], (i.op == opGlobalGet || i.op == opGlobalSet) && i.operand == globalSP:
		return nil, 0
	case opLocalGet <= i.op && i.op <= opLocalTee && i.operand <= goSP:
		i.operand = goPlace + goSP - i.operand
	}
	return code{i}, 1
}

// rewriteCall replaces a call of a Go function, with the reloading after it, by one that passes sp.
func (r callRewriter) rewriteCall(body, sp code) (call code, length int) {
	if length, ok := body.startsWith(callDirectly, reloadSP); ok && r.inGo[r.at(body[1].operand)] {
		return slices.Concat(sp, body[1:2]), length
	}
	if length, ok := body.startsWith(callIndirectly, reloadSP); ok {
		return slices.Concat(tableIndex, code{instr(opLocalSet, localPlace)}, sp, code{instr(opLocalGet, localPlace), instr(opCallIndirect, int64(r.signature))}), length
	}
	return nil, 0
}

// rewriteOther is for a function that keeps the stack pointer in the global.
func (r callRewriter) rewriteOther(body code) (rewritten code) {
	for len(body) > 0 {
		pushed, _ := body.startsWith(wrapperPush)
		if !body[pushed:].opensWith(callDirectly) || !r.inGo[r.at(body[pushed+1].operand)] {
			rewritten, body = append(rewritten, body[0]), body[1:]
			continue
		}
		rewritten, body = append(rewritten, instr(opGlobalGet, globalSP), body[pushed+1]), body[pushed+len(callDirectly):]
		for _, useOfResult := range []code{wrapperSchedule, {instr(opDrop, 0)}} {
			length, _ := body.startsWith(useOfResult)
			body = body[length:]
		}
	}
	return rewritten
}
