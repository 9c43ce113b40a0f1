// Package exchangetest checks the formats of snapshots.
package exchangetest

import (
	"reflect"
	"runtime"
	"testing"

	"github.com/headcount/headcount/server/internal/online/exchange"
)

// Reread returns what another server makes of a snapshot.
func Reread[T any](t testing.TB, w *exchange.Writer, read func(*exchange.Reader) T) T {
	t.Helper()
	value, err := exchange.Read(w.Bytes(), read)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// Fuzz checks that read allocates in proportion to its input, and that write keeps what it accepts.
// It then hands that to use.
func Fuzz[T any](f *testing.F, seed T, write func(T) *exchange.Writer, read func(*exchange.Reader) T, use func(*testing.T, T)) {
	data := write(seed).Bytes()
	if got := Reread(f, write(seed), read); !reflect.DeepEqual(got, seed) {
		f.Fatalf("%+v came back as %+v", seed, got)
	}
	for length := range len(data) {
		if _, err := exchange.Read(data[:length], read); err == nil {
			f.Fatalf("the first %d of %d bytes were accepted", length, len(data))
		}
	}
	f.Add(data)
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\x7f\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		value, err := exchange.Read(data, read)
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > 256<<10+256*uint64(len(data)) {
			t.Fatalf("parsing %d bytes allocated %d", len(data), after.TotalAlloc-before.TotalAlloc)
		}
		if err != nil {
			return
		}
		if again := Reread(t, write(value), read); !reflect.DeepEqual(again, value) {
			t.Fatalf("%+v came back as %+v", value, again)
		}
		use(t, value)
	})
}
