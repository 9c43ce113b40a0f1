package wasmbuild

import (
	"fmt"
	"slices"
)

// Go puts a function's code in segments, one after each label and each call, and reaches all of them through
// one table at its top:
//
//	loop { block { block { block { br_table place } segment 0 } segment 1 } segment 2 }
//
// Every jump sets the place and goes back to that table. Here a segment that nothing jumps to is joined
// to the one before, and a jump forwards branches straight out of its block. Only jumps backwards
// still use the table.

// opJump is no opcode of WebAssembly. While a function is in segments, it jumps to the one in its operand.
const opJump opcode = 0xff

var (
	dispatch = code{instr(opLocalGet, localPlace), instr(opBrTable, 0), instr(opEnd, 0)}
	jump     = code{instr(opI32Const, anyOperand), instr(opLocalSet, localPlace), instr(opBr, anyOperand)}
)

// splitSegments returns nil for a function that has no table.
func splitSegments(body code) (segments []code, err error) {
	opened := slices.IndexFunc(body, func(i instruction) bool { return i.op != opBlock && i.op != opLoop })
	if opened <= 0 || !body[opened:].opensWith(dispatch) {
		return nil, nil
	}
	segmentAt := body[opened+1].depths
	count := slices.Max(segmentAt) + 1
	var segment code
	depth := 0
	for body = body[opened+len(dispatch):]; len(body) > 0 && len(segments) < count; body = body[1:] {
		i := body[0]
		switch {
		case body.opensWith(jump) && i.operand >= 0:
			i, body = instr(opJump, int64(segmentAt[min(i.operand, int64(len(segmentAt)-1))])), body[len(jump)-1:]
		case i.op == opBrTable, (i.op == opBr || i.op == opBrIf) && i.operand >= int64(depth):
			return nil, fmt.Errorf("%w: a branch leaves its segment", errLayout)
		case i.op.opensBlock():
			depth++
		case i.op == opEnd && depth == 0:
			segments, segment = append(segments, segment), nil
			continue
		case i.op == opEnd:
			depth--
		case i.op == opNop:
			continue
		}
		segment = append(segment, i)
	}
	if len(segments) < count {
		return nil, errLayout
	}
	return segments, nil
}

// runsOn reports whether the segment after this one can be reached from its end.
func (c code) runsOn() bool {
	return len(c) == 0 || !slices.Contains([]opcode{opUnreachable, opReturn, opJump}, c[len(c)-1].op)
}

// inlineCrashes replaces each segment that only sets up a call which never returns, and each jump to it, by crash.
// The compiler makes such a segment for every check of an index, with the numbers for a message.
func inlineCrashes(segments []code, crashes func(callee int64) bool, crash code) {
	crashing := make([]bool, len(segments))
	for n, segment := range segments {
		at := slices.IndexFunc(segment, func(i instruction) bool { return i.op <= opCallIndirect || i.op == opJump })
		if crashing[n] = at >= 0 && segment[at].op == opCall && crashes(segment[at].operand); crashing[n] {
			segments[n] = crash
		}
	}
	for n, segment := range segments {
		segments[n] = nil
		for _, i := range segment {
			if i.op == opJump && crashing[i.operand] {
				segments[n] = append(segments[n], crash...)
			} else {
				segments[n] = append(segments[n], i)
			}
		}
	}
}

// joinSegments makes a function's body of its segments.
func joinSegments(segments []code) (body code) {
	// labels are the segments that are jumped to, and tabled are those that the table must lead to, after the first.
	var labels, tabled []int
	for n, segment := range segments {
		for _, i := range segment {
			if target := int(i.operand); i.op == opJump {
				labels = append(labels, target)
				if target <= n && !slices.Contains(tabled, target) {
					tabled = append(tabled, target)
				}
			}
		}
	}
	if len(tabled) > 0 {
		tabled, labels = slices.Insert(tabled, 0, 0), append(labels, 0)
		body = append(body, instr(opLoop, noResult))
	}
	slices.Sort(labels)
	labels = slices.Compact(labels)
	for range labels {
		body = append(body, instr(opBlock, noResult))
	}
	if len(tabled) > 0 {
		table := instruction{op: opBrTable}
		for _, target := range tabled {
			table.depths = append(table.depths, slices.Index(labels, target))
		}
		body = append(body, instr(opLocalGet, localPlace), table)
	}
	for n, segment := range segments {
		if len(labels) > 0 && labels[0] == n {
			body, labels = append(body, instr(opEnd, 0)), labels[1:]
		} else if !body.runsOn() || len(body) > 0 && body[len(body)-1].op == opBr {
			continue
		}
		body = appendSegment(body, segment, labels, tabled)
	}
	if len(tabled) > 0 {
		body = append(body, instr(opEnd, 0), instr(opUnreachable, 0))
	}
	return append(body, instr(opEnd, 0))
}

// appendSegment turns jumps into branches. The labels are those of the blocks that are still open.
func appendSegment(body, segment code, labels, tabled []int) code {
	depth := 0
	for at := 0; at < len(segment); at++ {
		i, branch := segment[at], opBr
		if segment[at:].opensWith(code{instr(opIf, noResult), instr(opJump, anyOperand), instr(opEnd, 0)}) && slices.Contains(labels, int(segment[at+1].operand)) {
			i, branch, at = segment[at+1], opBrIf, at+2
		}
		if i.op != opJump {
			if i.op.opensBlock() {
				depth++
			} else if i.op == opEnd {
				depth--
			}
			body = append(body, i)
		} else if ahead := slices.Index(labels, int(i.operand)); ahead >= 0 {
			body = append(body, instr(branch, int64(depth+ahead)))
		} else {
			place := slices.Index(tabled, int(i.operand))
			body = append(body, instr(opI32Const, int64(place)), instr(opLocalSet, localPlace), instr(opBr, int64(depth+len(labels))))
		}
	}
	return body
}
