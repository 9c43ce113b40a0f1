package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local"
)

const (
	simulatedDevices = 8
	simulatedKeys    = 3
	simulatedActions = 2500
)

// world is devices, a bad network and the real store, on a simulated clock.
type world struct {
	t      *testing.T
	random *rand.Rand
	now    int64
	// events are in order of time.
	events []event
	// faulty says that the network and the server misbehave.
	faulty bool
	disk   vfs.FS
	store  *local.Store

	// What one writer would have stored by making each change directly, as it happened.
	sketches [simulatedKeys]hll.Sketch
	bitmaps  [simulatedKeys]bitmap.Bitmap
	counters [simulatedKeys]int64

	statuses map[store.Status]int
	adopted  int

	// links are the open connections of devices that follow, and pushing says that updates for them are due.
	links   []*link
	pushing bool
	deletes int
	// claims has the seat of each claim, and winners the claim that was told that it won a seat.
	claims  map[claimID]uint32
	winners map[uint32]claimID
}

type event struct {
	at int64
	do func()
}

func (w *world) after(millis int64, do func()) {
	index, _ := slices.BinarySearchFunc(w.events, w.now+millis+1, func(a event, at int64) int { return int(a.at - at) })
	w.events = slices.Insert(w.events, index, event{w.now + millis, do})
}

func (w *world) runFor(millis int64) {
	end := w.now + millis
	for len(w.events) > 0 && w.events[0].at <= end {
		next := w.events[0]
		w.events, w.now = w.events[1:], next.at
		next.do()
	}
	w.now = end
}

func (w *world) injectFault(percent int) bool { return w.faulty && w.random.IntN(100) < percent }

// carry loses, repeats and delays, and so also reorders.
func (w *world) carry(arrive func()) {
	if !w.injectFault(4) {
		w.after(1+w.random.Int64N(400), arrive)
	}
	if w.injectFault(10) {
		w.after(w.random.Int64N(60_000), arrive)
	}
}

func (w *world) reopenStore() {
	if w.store != nil {
		check(w.t, w.store.Close())
	}
	opened, err := local.Open(local.Options{Dir: "data", FS: w.disk})
	check(w.t, err)
	w.store = opened
	for _, l := range w.links {
		l.cut()
	}
}

// serve stands in for the gateway, which has a real clock and real sockets.
func (w *world) serve(message []byte, on *link) (answer []byte) {
	frames, err := wire.Parse(message)
	check(w.t, err)
	for _, frame := range frames {
		switch frame := frame.(type) {
		case wire.Hello:
			answer = wire.Append(answer, wire.Welcome{})
		case wire.Ping:
			answer = wire.Append(answer, wire.Pong{})
		case wire.Batch:
			answer = wire.Append(answer, w.apply(frame))
		case wire.Follow:
			answer = wire.Append(answer, on.follow(frame))
		case wire.Query:
			infos, err := w.store.Stat(w.t.Context(), frame.Keys...)
			check(w.t, err)
			answer = wire.Append(answer, wire.Count{Request: frame.Request, Value: infos[0].Count})
		}
	}
	return answer
}

var ops = map[wire.Kind]store.Op{
	wire.Raise: store.Raise, wire.SetBits: store.SetBits, wire.ClearBits: store.ClearBits, wire.Increment: store.Increment,
	wire.Claim: store.SetBits,
}

func (w *world) apply(frame wire.Batch) wire.Frame {
	if w.injectFault(3) {
		return wire.Retry{Writer: frame.Writer, Sequence: frame.Sequence, AfterMillis: 200, Code: wire.CodeBusy}
	}
	entries, err := wire.ParseEntries(frame.Entries)
	check(w.t, err)
	batch := store.Batch{Mark: &store.Mark{Scope: "site", Writer: frame.Writer, Sequence: frame.Sequence, Settled: frame.Settled}}
	for i, e := range entries {
		batch.Changes = append(batch.Changes, store.Change{Op: ops[e.Kind], Key: e.Key, Registers: e.Registers, Bits: e.Bits, Amount: e.Amount, Item: i})
		if e.Kind == wire.Claim {
			batch.Changes[i].Memo = &i
		}
	}
	receipts, err := w.store.Apply(w.t.Context(), batch)
	check(w.t, err)
	if w.statuses[receipts[0].Status]++; receipts[0].Status == store.OutOfOrder {
		return wire.Retry{Writer: frame.Writer, Sequence: frame.Sequence, Code: wire.CodeOutOfOrder}
	}
	w.publish()
	ack := wire.Ack{Writer: frame.Writer, Sequence: frame.Sequence, Firsts: receipts[0].Memos}
	for _, refusal := range receipts[0].Refusals {
		ack.Refusals = append(ack.Refusals, wire.Refusal{Entry: refusal.Item, Code: refusal.Err.Code, Message: refusal.Err.Message})
	}
	return ack
}

// device is a browser profile with one tab at a time.
type device struct {
	*world
	id      int
	writer  wire.Writer
	replica *replica.Replica
	// connection and timer grow to cancel what was meant for an earlier one.
	connection, timer int
	records           []replica.Event
	// steps is the device's own counter. floors has, for each open query, the least right answer.
	steps  int64
	floors map[uint64]int64
	// views is nil unless the device follows keys.
	views *views
}

func (d *device) stepsKey() string { return "steps" + strconv.Itoa(d.id) }

func (d *device) openTab() {
	for i := range d.writer {
		d.writer[i] = byte(d.random.Uint32())
	}
	d.replica = replica.New(replica.Config{Writer: d.writer, Transport: replica.Transport(d.random.IntN(3)), Persist: true})
	d.connection++
	d.floors = map[uint64]int64{}
	var records [][]byte
	for _, i := range d.random.Perm(len(d.records)) {
		records = append(records, d.records[i].Record)
	}
	for _, err := range d.replica.Adopt(d.now, records...) {
		check(d.t, err)
		d.adopted++
	}
	d.views.open()
}

func (d *device) beacon() {
	if message := d.replica.Beacon(d.now, 100+d.random.IntN(2000)); message != nil {
		d.carry(func() { d.serve(message, nil) })
	}
}

// pump is the host's loop.
func (d *device) pump() {
	for {
		switch action := d.replica.Step(d.now); action.Kind {
		case replica.Hangup:
			d.connection++
		case replica.Dial:
			d.connection++
			d.carry(d.onThisConnection(func() { d.replica.Opened(d.now) }))
		case replica.Send, replica.Post:
			d.send(action)
		case replica.Wait:
			d.handleEvents()
			d.views.check()
			d.timer++
			if timer := d.timer; action.WaitMillis > 0 {
				d.after(action.WaitMillis, func() {
					if timer == d.timer {
						d.pump()
					}
				})
			}
			return
		}
	}
}

func (d *device) onThisConnection(do func()) func() {
	connection := d.connection
	return func() {
		if connection == d.connection {
			do()
			d.pump()
		}
	}
}

func (d *device) send(action replica.Action) {
	if d.views != nil {
		d.views.send(action)
		return
	}
	var answer []byte
	receive := d.onThisConnection(func() {
		if d.replica.Receive(d.now, answer); action.Kind == replica.Post {
			d.disconnect()
		}
	})
	d.carry(func() {
		answer = d.serve(action.Message, nil)
		d.carry(receive)
	})
}

func (d *device) disconnect() {
	d.connection++
	d.replica.Closed(d.now)
}

func (d *device) handleEvents() {
	for _, event := range d.replica.Events() {
		if d.views.handle(event) {
			continue
		}
		switch event.Kind {
		case replica.Sealed:
			d.records = append(d.records, event)
		case replica.Settled:
			// A tab can close before its deletion is stored.
			if !d.injectFault(5) {
				d.deleteRecord(event)
			}
		case replica.Counted:
			if event.Count < d.floors[event.Request] || event.Count > d.steps {
				d.t.Fatalf("a query got %d, want %d to %d", event.Count, d.floors[event.Request], d.steps)
			}
			delete(d.floors, event.Request)
		case replica.Refused, replica.RequestFailed, replica.Failed:
			d.t.Fatalf("%+v", event)
		}
	}
}

func (d *device) deleteRecord(settled replica.Event) {
	d.records = slices.DeleteFunc(d.records, func(r replica.Event) bool { return r.Writer == settled.Writer && r.Sequence == settled.Sequence })
}

func (d *device) act() {
	switch dice := d.random.IntN(100); {
	case dice < 25 && d.views != nil:
		d.views.act()
	case dice < 88:
		d.write()
	case dice < 91:
		id, err := d.replica.Query(d.now, d.stepsKey())
		check(d.t, err)
		d.floors[id] = d.steps
	case dice < 94:
		d.beacon()
	case dice < 97:
		d.disconnect()
	default:
		d.beacon()
		d.handleEvents()
		d.openTab()
	}
	d.pump()
}

func (d *device) write() {
	key := d.random.IntN(simulatedKeys)
	name := strconv.Itoa(key)
	switch d.random.IntN(4) {
	case 0:
		sketch, err := d.replica.HLL("h" + name)
		check(d.t, err)
		for range 1 << d.random.IntN(9) {
			element := strconv.Itoa(d.random.IntN(100_000))
			check(d.t, sketch.AddString(element))
			d.sketches[key].AddString(element)
		}
	case 1:
		amount := d.random.Int64N(2000) - 1000
		check(d.t, d.replica.Increment("c"+name, amount))
		check(d.t, d.replica.Increment(d.stepsKey(), 1))
		d.counters[key] += amount
		d.steps++
	default:
		bits, err := d.replica.Bitmap("b" + name)
		check(d.t, err)
		// Each device has bits of its own, since nothing orders the changes of two devices.
		id := uint32(d.id)*bitsPerUser + d.random.Uint32N(8)
		if d.bitmaps[key].Set(id) {
			check(d.t, bits.Set(id))
		} else {
			d.bitmaps[key].Clear(id)
			check(d.t, bits.Clear(id))
		}
	}
}

func (w *world) compare() {
	ctx := w.t.Context()
	for key := range simulatedKeys {
		name := strconv.Itoa(key)
		sketch, err := w.store.Sketch(ctx, "h"+name)
		check(w.t, err)
		bits := new(bitmap.Bitmap)
		check(w.t, store.WalkBitmap(ctx, w.store, "b"+name, func(part *bitmap.Bitmap) { bits.Merge(part) }))
		counter, err := w.store.Stat(ctx, "c"+name)
		check(w.t, err)
		if !bytes.Equal(sketch.AppendDelta(nil), w.sketches[key].AppendDelta(nil)) {
			w.t.Errorf("the registers of h%s differ", name)
		}
		if wrong := bitmap.XorCount(bits, &w.bitmaps[key]); wrong > 0 {
			w.t.Errorf("%d bits of b%s differ", wrong, name)
		}
		if counter[0].Count != w.counters[key] {
			w.t.Errorf("c%s is %d, want %d", name, counter[0].Count, w.counters[key])
		}
	}
}

func TestReplicasEndWhereOneDirectWriterWould(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: 1_700_000_000_000, disk: vfs.NewMem(), statuses: map[store.Status]int{}}
			w.claims, w.winners = map[claimID]uint32{}, map[uint32]claimID{}
			w.reopenStore()
			defer func() { check(t, w.store.Close()) }()
			devices := make([]*device, simulatedDevices)
			for i := range devices {
				devices[i] = &device{world: w, id: i}
				if i%2 == 0 {
					devices[i].views = &views{device: devices[i], stored: map[string][]byte{}}
				}
				devices[i].openTab()
			}
			for range 5 {
				w.faulty = true
				for range simulatedActions / 5 {
					devices[w.random.IntN(len(devices))].act()
					w.runFor(1 + w.random.Int64N(100))
				}
				w.reopenStore()
				w.faulty = false
				w.runFor(10 * 60_000)
				w.compare()
				w.checkWinners()
				for _, d := range devices {
					if batches, _ := d.replica.Backlog(); batches+len(d.floors) > 0 {
						t.Fatalf("device %d is stuck with %d batches and %d queries", d.id, batches, len(d.floors))
					}
					d.views.compare()
				}
			}
			if w.statuses[store.Repeated] == 0 || w.statuses[store.OutOfOrder] == 0 || w.adopted == 0 || w.deletes == 0 {
				t.Errorf("the run was too calm: statuses %v, %d records adopted, %d deletes", w.statuses, w.adopted, w.deletes)
			}
		})
	}
}
