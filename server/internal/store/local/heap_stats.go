package local

import "runtime/metrics"

// heapFigures are the Go runtime's.
type heapFigures struct{ needed, held int64 }

func readHeap() heapFigures {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heapFigures{needed: at(0) + at(1), held: at(2) - at(3)}
}
