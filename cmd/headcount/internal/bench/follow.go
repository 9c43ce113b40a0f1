package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

const (
	canvasKey     = "site:canvas:lobby"
	canvasBits    = 1_000_000
	changesPerSec = 2000
	followerCount = 5000
	otherWriters  = 50
	followRound   = 5 * time.Second
)

// A batchWriter numbers one socket's batches.
type batchWriter struct {
	socket *websocket.Conn
	batch  wire.Batch
}

func (t *trial) openWriters(s *server, count int) (writers []*batchWriter, err error) {
	sockets, err := t.openSockets(s, "", count)
	for i, socket := range sockets {
		writers = append(writers, &batchWriter{socket, wire.Batch{Writer: numberedWriter(i)}})
	}
	return writers, err
}

// reconnect gives writers new sockets. The server closes one whose pings go unread.
func (t *trial) reconnect(s *server, writers []*batchWriter) error {
	sockets, err := t.openSockets(s, "", len(writers))
	for i, socket := range sockets {
		writers[i].socket = socket
	}
	return err
}

func (w *batchWriter) write(entry wire.Entry) error {
	w.batch.Settled, w.batch.Entries = w.batch.Sequence, wire.AppendEntry(nil, entry)
	w.batch.Sequence++
	return deliver(w.socket, w.batch)
}

// A canvas is a bitmap whose bits are half set. Each change sets another, so its count tells which changes it has.
type canvas struct {
	writer *batchWriter
	bits   *bitmap.Bitmap
	clear  []uint32
	// dueAt is when each change was due to be sent, by the count that it leads to.
	dueAt map[int64]time.Time
}

func newCanvas(writer *batchWriter) (*canvas, error) {
	c := &canvas{writer: writer, bits: new(bitmap.Bitmap), dueAt: map[int64]time.Time{}}
	for i, id := range rand.New(rand.NewPCG(5, 6)).Perm(canvasBits) {
		if i%2 == 0 {
			c.bits.Set(uint32(id))
		} else {
			c.clear = append(c.clear, uint32(id))
		}
	}
	return c, writer.write(wire.Entry{Kind: wire.SetBits, Key: canvasKey, Bits: c.bits})
}

func (c *canvas) value() wire.Value { return wire.Value{Bits: c.bits.Clone()} }

// draw makes changes at a steady rate. Each batch has those that came due while the last was under way.
func (c *canvas) draw(ctx context.Context, length time.Duration) error {
	const gap = time.Second / changesPerSec
	for due, end := time.Now(), time.Now().Add(length); due.Before(end) && ctx.Err() == nil; {
		time.Sleep(time.Until(due))
		changed := new(bitmap.Bitmap)
		for now := time.Now(); !due.After(now); due = due.Add(gap) {
			changed.Set(c.clear[0])
			c.bits.Set(c.clear[0])
			c.clear, c.dueAt[int64(c.bits.Count())] = c.clear[1:], due
		}
		if err := c.writer.write(wire.Entry{Kind: wire.SetBits, Key: canvasKey, Bits: changed}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// delays returns how long each change took to reach a follower that started from some value.
func (c *canvas) delays(f *follower, first wire.Value) (delays []time.Duration, err error) {
	count := first.Count()
	_, err = f.replay(first, func(value wire.Value, arrived arrival) {
		for ; count < value.Count(); count++ {
			delays = append(delays, arrived.at.Sub(c.dueAt[count+1]))
		}
	})
	return delays, err
}

func followOne(t *trial) error {
	s, err := t.freshHeadcount(defaultMemory, syncAlways)
	if err != nil {
		return err
	}
	writers, err := t.openWriters(s, 1)
	if err != nil {
		return err
	}
	c, err := newCanvas(writers[0])
	if err != nil {
		return err
	}
	sockets, err := t.openSockets(s, "", 4)
	if err != nil {
		return err
	}
	first := c.value()
	f, err := startFollower(sockets[0], canvasKey, first)
	if err != nil {
		return err
	}
	if err := c.draw(t.ctx, t.scaledTime(2*followRound)); err != nil {
		return err
	}
	if err := t.converge(f, first, c.value()); err != nil {
		return err
	}
	delays, err := c.delays(f, first)
	if err != nil {
		return err
	}
	t.record(Figure{What: "A change reaching a follower, p99", Unit: inMillis, Headcount: percentileMillis(delays, 99), Target: within(300)})

	lastBit := wire.Entry{Kind: wire.SetBits, Key: canvasKey, Bits: bitmap.Of(slices.Max(c.clear))}
	if err := t.measureUpdate("bit", sockets[1], c.writer, c.value(), lastBit); err != nil {
		return err
	}
	visitors := wire.Entry{Kind: wire.Raise, Key: "site:visitors", Registers: sketches(1, 1000, 0)[0]}
	if err := c.writer.write(visitors); err != nil {
		return err
	}
	newcomer := wire.Entry{Kind: wire.Raise, Key: visitors.Key, Registers: sketches(1, 1, 1000)[0]}
	if err := t.measureUpdate("register", sockets[2], c.writer, wire.Value{Registers: visitors.Registers}, newcomer); err != nil {
		return err
	}
	return t.measureReconnect(sockets[3], c.writer, first)
}

// measureUpdate records the size of the message that one change causes.
func (t *trial) measureUpdate(what string, socket *websocket.Conn, writer *batchWriter, held wire.Value, change wire.Entry) error {
	if _, err := follow(socket, wire.Follow{Request: 1, Key: change.Key}, wire.Value{}, held); err != nil {
		return err
	}
	if err := writer.write(change); err != nil {
		return err
	}
	_, message, err := socket.ReadMessage()
	t.record(Figure{What: "One changed " + what + ", to a follower", Unit: inBytes, Headcount: float64(len(message)), Target: within(16)})
	return err
}

func (t *trial) measureReconnect(socket *websocket.Conn, writer *batchWriter, held wire.Value) error {
	const key = "site:canvas:unchanged"
	if err := writer.write(wire.Entry{Kind: wire.SetBits, Key: key, Bits: held.Bits}); err != nil {
		return err
	}
	bytes, err := follow(socket, wire.Follow{Request: 1, Key: key, Have: held.Digest()}, held.Clone(), held)
	t.record(Figure{What: "Following an unchanged key again, both ways", Unit: inBytes, Headcount: float64(bytes), Target: within(100)})
	return err
}

// writeBeside returns the rate of writers that increment other keys as fast as they can, while the canvas changes.
func (t *trial) writeBeside(c *canvas, writers []*batchWriter) (rate float64, err error) {
	var written atomic.Int64
	start, length := time.Now(), max(t.scaledTime(followRound), 100*time.Millisecond)
	err = inParallel(t.ctx, len(writers)+1, func(ctx context.Context, i int) error {
		if i == len(writers) {
			return c.draw(ctx, length)
		}
		for entry := (wire.Entry{Kind: wire.Increment, Key: "counter:" + strconv.Itoa(i), Amount: 1}); time.Since(start) < length; written.Add(1) {
			if err := writers[i].write(entry); err != nil {
				return err
			}
		}
		return nil
	})
	return float64(written.Load()) / time.Since(start).Seconds(), err
}

func (t *trial) medianRateBeside(c *canvas, writers []*batchWriter) (float64, error) {
	rates := make([]float64, 3)
	for i := range rates {
		var err error
		if rates[i], err = t.writeBeside(c, writers); err != nil {
			return 0, err
		}
	}
	slices.Sort(rates)
	return rates[1], nil
}

func followMany(t *trial) error {
	s, err := t.freshHeadcount(defaultMemory, syncAlways)
	if err != nil {
		return err
	}
	writers, err := t.openWriters(s, 1+otherWriters)
	if err != nil {
		return err
	}
	c, err := newCanvas(writers[0])
	if err != nil {
		return err
	}
	alone, err := t.medianRateBeside(c, writers[1:])
	if err != nil {
		return err
	}
	before, err := t.idleMemory(s)
	if err != nil {
		return err
	}
	first := c.value()
	followers, err := t.startFollowers(s, t.scaled(followerCount), first)
	if err != nil {
		return err
	}
	if err := t.reconnect(s, writers[:1]); err != nil {
		return err
	}
	if err := c.draw(t.ctx, t.scaledTime(followRound)); err != nil {
		return err
	}
	busy, _, err := s.process.memory()
	if err != nil {
		return err
	}
	idle, err := t.idleMemory(s)
	if err != nil {
		return err
	}
	// Followers are served in random order, so one stands for all.
	if err := t.converge(followers[0], first, c.value()); err != nil {
		return err
	}
	delays, err := c.delays(followers[0], first)
	if err != nil {
		return err
	}
	if err := t.reconnect(s, writers); err != nil {
		return err
	}
	followed, err := t.medianRateBeside(c, writers[1:])
	if err != nil {
		return err
	}
	last := c.value()
	for _, f := range followers {
		if err := t.converge(f, first, last); err != nil {
			return err
		}
	}
	count := formatCount(len(followers))
	for _, rss := range []struct {
		when  string
		bytes float64
	}{{"while the key changes", busy}, {"at rest", idle}} {
		t.record(Figure{What: fmt.Sprintf("RSS added by each of %s followers with its websocket, %s", count, rss.when), Unit: inBytes,
			Headcount: (rss.bytes - before) / float64(len(followers)), Target: within(10_000)})
	}
	t.record(Figure{What: fmt.Sprintf("A change reaching one of %s followers, p99", count), Unit: inMillis, Headcount: percentileMillis(delays, 99)})
	t.record(Figure{What: fmt.Sprintf("Batches of %d writers beside %s followers", otherWriters, count), Unit: perSecond,
		Headcount: followed, Alone: alone, Target: atLeast(0.8)})
	return nil
}
