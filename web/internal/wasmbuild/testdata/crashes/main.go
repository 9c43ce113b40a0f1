// Command crashes has an export for each way in which a module can fail, and for what the core seldom does.
package main

import (
	"errors"
	"sync/atomic"

	"github.com/headcount/headcount/web/internal/wasmbuild/testdata/crashes/early"
)

func main() {}

var (
	numbers []int32
	kept    [][]byte
	table   map[string]int32
	boxed   any = "text"
)

//go:wasmexport panicText
func panicText() { panic("the text") }

//go:wasmexport panicError
func panicError() { panic(errors.New("an error")) }

//go:wasmexport index
func index(at int32) int32 { return numbers[at] }

//go:wasmexport slice
func slice(to int32) int32 { return int32(len(numbers[:to])) }

//go:wasmexport divide
func divide(by int32) int32 { return 1 / by }

//go:wasmexport nilMap
func nilMap() { table["a"]++ }

//go:wasmexport assert
func assert() int32 { return boxed.(int32) }

//go:wasmexport recurse
func recurse(depth int32) int32 {
	var frame [64]int32
	frame[depth&63] = depth
	return recurse(depth+1) + frame[depth>>1&63]
}

//go:wasmexport exhaust
func exhaust() {
	for {
		kept = append(kept, make([]byte, 1<<20))
	}
}

type link struct {
	next  *link
	value int32
}

// chain makes a list, and garbage between its links, and returns how many of them are intact.
//
//go:wasmexport chain
func chain(length int32) (intact int32) {
	var head *link
	for value := range length {
		head, kept = &link{head, value}, [][]byte{make([]byte, 16)}
	}
	for ; head != nil && head.value == length-1-intact; head = head.next {
		intact++
	}
	return intact
}

var (
	noPrefix, joined string
	shared           atomic.Value
)

//go:noinline
func join(text []byte) string { return noPrefix + string(text) }

// overwrite fills large frames, and makes garbage.
//
//go:noinline
func overwrite(depth int32) byte {
	buffer := make([]byte, 64<<10)
	for i := range buffer {
		buffer[i] = 'X'
	}
	for range 20_000 {
		kept = [][]byte{[]byte("XXXXXXXX")}
	}
	if depth > 0 {
		buffer[0] = overwrite(depth - 1)
	}
	return buffer[depth]
}

// lasting returns 7 if three values that depend on the runtime's set-up outlast other work.
//
//go:wasmexport lasting
func lasting() (intact int32) {
	joined = join([]byte("a key"))
	shared.Store(int32(1))
	overwrite(3)
	for bit, ok := range []bool{joined == "a key", early.Boxed == "made early", shared.Load() == int32(1)} {
		if ok {
			intact |= 1 << bit
		}
	}
	return intact
}
