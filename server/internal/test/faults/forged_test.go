package faults

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/url"
	"testing"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

// firstBatchOf is the first batch of a writer.
func firstBatchOf(writer uint64, entries ...wire.Entry) wire.Frame {
	batch := wire.Batch{Sequence: 1}
	binary.BigEndian.PutUint64(batch.Writer[:], writer)
	for _, entry := range entries {
		batch.Entries = wire.AppendEntry(batch.Entries, entry)
	}
	return batch
}

// report posts batches from an address, and counts the entries that were refused.
func (d doors) report(address string, batches []wire.Frame) (refused int) {
	d.t.Helper()
	_, answer, err := d.send(address, "POST /v1/sync", d.message(batches...))
	frames, _ := wire.Parse(answer)
	if err != nil || len(frames) != 1+len(batches) {
		d.t.Fatalf("got %.300q, %v", answer, err)
	}
	for _, frame := range frames[1:] {
		ack, ok := frame.(wire.Ack)
		if !ok {
			d.t.Fatalf("got %#v", frame)
		}
		refused += len(ack.Refusals)
	}
	return refused
}

func forgedBatch(random *rand.Rand, number int) wire.Frame {
	register := func() hll.Register { return hll.Register{Index: uint16(random.IntN(hll.Registers)), Rank: 40} }
	sketch := new(hll.Sketch)
	sketch.Raise(register())
	// Half of the visits come from a few visitors, so that views and names run out as well.
	visit := &wire.VisitValue{Identity: wire.ByRegister, Register: register()}
	if number%2 == 0 {
		visit.Register.Index %= 50
	}
	return firstBatchOf(1<<63|uint64(number),
		wire.Entry{Kind: wire.Raise, Key: "blog:q:forged", Registers: sketch},
		wire.Entry{Kind: wire.SetBits, Key: "blog:b:forged", Bits: bitmap.Of(random.Uint32N(1<<24), random.Uint32N(1<<24))},
		wire.Entry{Kind: wire.Increment, Key: "blog:n:forged", Amount: 2},
		wire.Entry{Kind: wire.Increment, Key: fmt.Sprint("blog:k:", number), Amount: 1},
		wire.Entry{Kind: wire.Visit, Key: fmt.Sprint("/forged/", number), Visit: visit},
		wire.Entry{Kind: wire.Visit, Key: "/forged", Visit: visit},
	)
}

func (d doors) registersOf(key string) (raised int) {
	_, answer, _ := d.send("", "GET /v1/sketch?key="+key, "")
	sketch, err := hll.ParseDelta(answer)
	if err != nil {
		d.t.Fatal(key, string(answer), err)
	}
	for index := range hll.Registers {
		if !sketch.Raise(hll.Register{Index: uint16(index), Rank: 1}) {
			raised++
		}
	}
	return raised
}

func TestTrialForgedTraffic(t *testing.T) {
	t.Parallel()
	const visitors, perRound = 500, 100
	d, random := startBlogDoors(t), rand.New(rand.NewPCG(7, 7))
	rounds, pause := sized(20, 1200), sized(0, 500*time.Millisecond)
	// The long trial has the default budgets, and the short one a tenth of the larger ones.
	scale := sized(1, 10)
	if scale == 1 {
		d.ask("PUT /v1/sites/blog", `{"writer_budget":1900,"visit_budget":2000,"public":[{"prefix":"blog:q:","type":"hll"},
			{"prefix":"blog:k:","type":"counter","budgets":{"new_keys":500}},{"prefix":"blog:b:","type":"bitmap","budgets":{"bits":1000}},
			{"prefix":"blog:n:","type":"counter","budgets":{"increments":1000}}]}`)
	}
	honest, views, began := new(hll.Sketch), 0, time.Now()
	for round := range rounds {
		forged := make([]wire.Frame, perRound)
		for i := range forged {
			forged[i] = forgedBatch(random, round*perRound+i)
		}
		d.report("192.0.2.66", forged)

		loads := make([]wire.Frame, sized(50, 5))
		for i := range loads {
			element := new(hll.Sketch)
			id := [16]byte{byte(views % visitors), byte(views % visitors >> 8)}
			element.Add(id[:])
			honest.Add(id[:])
			visit := wire.Entry{Kind: wire.Visit, Key: "/honest", Visit: &wire.VisitValue{Identity: wire.ByID, ID: id}}
			loads[i] = firstBatchOf(uint64(views), visit, wire.Entry{Kind: wire.Raise, Key: "blog:q:honest", Registers: element})
			views++
		}
		if refused := d.report("198.51.100.7", loads); refused > 0 {
			t.Fatalf("round %d: %d honest entries were refused", round, refused)
		}
		time.Sleep(time.Until(began.Add(time.Duration(round+1) * pause)))
	}
	// A writer past the budget is refused even what no other budget would stop.
	lateWriter := d.report("192.0.2.66", []wire.Frame{firstBatchOf(1<<62, wire.Entry{Kind: wire.Increment, Key: "blog:n:late", Amount: 1})})

	page, site := d.ask("GET /v1/sites/blog/stats?path=/honest", ""), d.ask("GET /v1/sites/blog/stats", "")
	if want, key := int(honest.Count()), d.ask("GET /v1/pfcount?key=blog:q:honest", "").Count; page.Views != views || page.Visitors != want || key != want {
		t.Errorf("the shared address has %d views, %d visitors and %d elements, want %d and %d", page.Views, page.Visitors, key, views, want)
	}
	keys := 0
	for list := (doorFigures{Next: "start"}); list.Next != ""; keys += len(list.Keys) {
		after := ""
		if keys > 0 {
			after = url.QueryEscape(list.Next)
		}
		list = d.ask("GET /v1/keys?prefix=blog:k:&limit=1000&after="+after, "")
	}
	days := int(time.Now().Unix()/86400-began.Unix()/86400) + 1
	if lateWriter == 0 && days == 1 {
		t.Error("a writer past the budget was taken")
	}
	for _, damage := range []struct {
		what         string
		done, budget int
	}{
		{"registers of a key", d.registersOf("blog:q:forged"), 1_000},
		{"bits of a key", d.ask("GET /v1/bitcount?key=blog:b:forged", "").Count, 1_000 * scale},
		{"increments of a key", d.ask("GET /v1/key?key=blog:n:forged", "").Count, 1_000 * scale},
		{"new keys", keys, 500 * scale},
		{"views", site.Views - views, 2_000 * scale},
		// 1,000 high registers are estimated as about 1,030 visitors.
		{"visitors of a page", d.ask("GET /v1/sites/blog/stats?path=/forged", "").Visitors, 1_100},
		{"page names", d.ask("GET /v1/sites/blog/pages?search=/forged", "").Total, 5_000},
	} {
		if t.Logf("forged %s: %d", damage.what, damage.done); damage.done == 0 || damage.done > damage.budget*days {
			t.Errorf("forged %s should be from 1 to %d", damage.what, damage.budget*days)
		}
	}
	t.Logf("%d forged batches in %v; the shared address has all %d views, and %d for its %d visitors; the site shows %d visitors",
		rounds*perRound, time.Since(began).Round(time.Second), page.Views, page.Visitors, visitors, site.Visitors)
}
