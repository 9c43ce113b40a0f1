package e2e

import (
	"maps"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

// The first two keys get deleted. The first is always a bitmap, and the second takes whichever type comes first.
const (
	deletedKey  = "deleted"
	anyTypeKey  = "any"
	seatsKey    = "seats"
	pushMillis  = 100
	bitsPerUser = 1 << 20
)

// link is a connection that keeps its order, as following needs: a loss ends it. Messages still arrive
// after their connection has ended, and so overtake and trail those of others.
type link struct {
	*device
	number int
	socket bool
	// upAt and downAt are when the last message in each direction arrives.
	upAt, downAt int64
	broken       bool
	following    map[uint64]*following
}

type following struct {
	key  string
	sent wire.Value
}

func (l *link) carry(last *int64, arrive func()) {
	if l.injectFault(3) {
		l.cut()
	}
	if l.broken {
		return
	}
	delay := 1 + l.random.Int64N(200)
	if l.injectFault(1) {
		delay = l.random.Int64N(40_000)
	}
	*last = max(*last, l.now+delay)
	l.after(*last-l.now, arrive)
}

// cut ends a connection, which its device may be slow to learn.
func (l *link) cut() {
	if !l.broken && l.number == l.connection && l.random.IntN(4) > 0 {
		l.after(l.random.Int64N(1000), l.onThisConnection(l.disconnect))
	}
	l.broken = true
}

func (l *link) reply(message []byte) {
	if l.number != l.connection {
		return
	}
	l.carry(&l.downAt, l.onThisConnection(func() {
		if l.replica.Receive(l.now, message); !l.socket {
			l.disconnect()
		}
	}))
}

func (l *link) follow(frame wire.Follow) wire.Update {
	update := wire.Update{Request: frame.Request, Answer: true}
	if frame.Key == "" {
		update.Change = l.following[frame.Request].advance(l.world)
		return update
	}
	value := l.read(frame.Key)
	if l.following[frame.Request] = (&following{frame.Key, value}); value.Digest() != frame.Have {
		update.Change = wire.AppendValue(nil, value)
	}
	return update
}

func (f *following) advance(w *world) (change []byte) {
	before := f.sent
	f.sent = w.read(f.key)
	return wire.AppendChange(nil, before, f.sent)
}

func (w *world) read(key string) (value wire.Value) {
	ctx := w.t.Context()
	infos, err := w.store.Stat(ctx, key)
	check(w.t, err)
	switch infos[0].Type {
	case store.HLL:
		value.Registers, err = w.store.Sketch(ctx, key)
	case store.Bitmap:
		value.Bits = new(bitmap.Bitmap)
		err = store.WalkBitmap(ctx, w.store, key, func(part *bitmap.Bitmap) { value.Bits.Merge(part) })
	case store.Counter:
		value.IsCounter, value.Amount = true, infos[0].Count
	}
	check(w.t, err)
	return value
}

// publish sends followers what has changed, a little later.
func (w *world) publish() {
	if w.pushing {
		return
	}
	w.pushing = true
	w.after(pushMillis, func() {
		w.pushing = false
		w.links = slices.DeleteFunc(w.links, func(l *link) bool { return l.broken || l.number != l.connection })
		for _, l := range w.links {
			for _, request := range slices.Sorted(maps.Keys(l.following)) {
				if change := l.following[request].advance(w); len(change) > 0 {
					l.reply(wire.Append(nil, wire.Update{Request: request, Change: change}))
				}
			}
		}
	})
}

// views is the part of a device that follows keys. A nil one does nothing.
type views struct {
	*device
	link      *link
	followers map[string]*replica.Follower
	// stored is the browser's storage of values. unstored are its writes under way, which a closing tab loses.
	stored   map[string][]byte
	unstored []func()
	// undeleted are the bits that the device has set in deletedKey since delete number sinceDelete.
	undeleted   bitmap.Bitmap
	sinceDelete int
	nextBit     uint32
}

func (v *views) open() {
	if v == nil {
		return
	}
	v.followers, v.unstored = map[string]*replica.Follower{}, nil
	for _, key := range []string{"b0", "h0", "c0", v.stepsKey(), deletedKey, anyTypeKey, seatsKey} {
		f, err := v.replica.Follow(key)
		check(v.t, err)
		if v.followers[key] = f; v.stored[key] != nil {
			check(v.t, f.Restore(v.stored[key]))
		}
	}
}

func (v *views) send(action replica.Action) {
	if socket := action.Kind == replica.Send; !socket || v.link == nil || v.link.number != v.connection {
		v.link = &link{device: v.device, number: v.connection, socket: socket, following: map[uint64]*following{}}
		if socket {
			v.links = append(v.links, v.link)
		}
	}
	l := v.link
	l.carry(&l.upAt, func() { l.reply(v.serve(action.Message, l)) })
}

// handle reports whether it has dealt with an event.
func (v *views) handle(event replica.Event) bool {
	switch {
	case v == nil:
		return false
	case event.Kind == replica.Settled:
		v.unstored = append(v.unstored, func() { v.deleteRecord(event) })
	case event.Kind == replica.First:
		claim := claimID{event.Writer, event.Sequence}
		if earlier, taken := v.winners[v.claims[claim]]; taken && earlier != claim {
			v.t.Fatalf("seat %d has two winners", v.claims[claim])
		}
		v.winners[v.claims[claim]] = claim
	case event.Kind == replica.Updated:
		if record := v.followers[event.Key].Record(); record != nil {
			v.unstored = append(v.unstored, func() { v.stored[event.Key] = record })
		}
	case event.Kind != replica.Refused || event.Key != anyTypeKey:
		return false
	}
	return true
}

func (v *views) act() {
	key := []string{deletedKey, anyTypeKey}[v.random.IntN(2)]
	switch dice := v.random.IntN(100); {
	case dice < 10:
		_, err := v.store.Apply(v.t.Context(), store.Batch{Changes: []store.Change{{Op: store.Delete, Key: key}}})
		check(v.t, err)
		if v.publish(); key == deletedKey {
			v.deletes++
		}
	case dice < 30:
		v.claim(uint32(v.now / 2000 % 1000)) // devices want the same seat at about the same time
	case key == deletedKey:
		v.forgetDeleted()
		v.nextBit++
		v.undeleted.Set(v.setBit(key))
	case v.id%3 == 0:
		v.setBit(key)
	case v.id%3 == 1:
		check(v.t, v.replica.Increment(key, 1))
	default:
		sketch, err := v.replica.HLL(key)
		check(v.t, err)
		check(v.t, sketch.Add([]byte{byte(dice)}))
	}
}

type claimID struct {
	writer   wire.Writer
	sequence uint64
}

func (v *views) claim(seat uint32) {
	seats, err := v.replica.Bitmap(seatsKey)
	check(v.t, err)
	sequence, err := seats.Claim(v.now, seat)
	check(v.t, err)
	v.claims[claimID{v.writer, sequence}] = seat
}

func (w *world) checkWinners() {
	for _, seat := range w.claims {
		if _, won := w.winners[seat]; !won {
			w.t.Errorf("seat %d was claimed, and has no winner", seat)
		}
	}
}

func (v *views) setBit(key string) (id uint32) {
	bits, err := v.replica.Bitmap(key)
	check(v.t, err)
	id = uint32(v.id)*bitsPerUser + v.nextBit
	check(v.t, bits.Set(id))
	return id
}

func (v *views) forgetDeleted() {
	if v.sinceDelete != v.deletes {
		v.sinceDelete, v.undeleted = v.deletes, bitmap.Bitmap{}
	}
}

// check stores what is under way, mostly, and fails if a view shows one of the device's own writes undone.
func (v *views) check() {
	if v == nil {
		return
	}
	if !v.injectFault(50) {
		for _, write := range v.unstored {
			write()
		}
		v.unstored = nil
	}
	v.forgetDeleted()
	shows := func(key string, id uint32) bool {
		bits := v.followers[key].View().Bits
		return bits != nil && bits.Get(id)
	}
	for id := range v.undeleted.All() {
		if v.followers[deletedKey].HasValue() && !shows(deletedKey, id) {
			v.t.Fatalf("device %d does not show its bit %d, which nobody deleted", v.id, id)
		}
	}
	for i := range uint32(8) {
		if id := uint32(v.id)*bitsPerUser + i; v.followers["b0"].HasValue() && shows("b0", id) != v.bitmaps[0].Get(id) {
			v.t.Fatalf("device %d shows its bit %d as %v", v.id, id, shows("b0", id))
		}
	}
	if f := v.followers[v.stepsKey()]; f.HasValue() && f.View().Amount < v.steps {
		v.t.Fatalf("device %d shows %d of its %d steps", v.id, f.View().Amount, v.steps)
	}
}

func (v *views) compare() {
	if v == nil {
		return
	}
	for key, f := range v.followers {
		if got, want := f.View(), v.read(key); len(wire.AppendChange(nil, got, want)) > 0 {
			v.t.Errorf("device %d's view of %s counts %d, and the server's value %d", v.id, key, got.Count(), want.Count())
		}
	}
}
