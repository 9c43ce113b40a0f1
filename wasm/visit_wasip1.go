package main

import "github.com/headcount/headcount/core/replica"

// visit takes the fields URL, referrer, event and visitor.
//
//go:wasmexport visit
func visit(now, sequence, at float64) {
	in := fields(input)
	succeeded(local.Visit(int64(now), replica.Visit{
		Sequence: uint64(sequence), At: int64(at),
		URL: string(in.next()), Referrer: string(in.next()), Event: string(in.next()), Visitor: in.next(),
	}))
}

// here takes the fields token and URL.
//
//go:wasmexport here
func here() {
	in := fields(input)
	succeeded(local.Here(string(in.next()), string(in.next())))
}
