package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
)

// A follower only keeps what it is sent. Thousands that each applied it would take the cores from the server.
type follower struct {
	socket *websocket.Conn

	mu       sync.Mutex
	arrivals []arrival
	err      error
}

type arrival struct {
	at      time.Time
	message []byte
}

// follow sends a Follow, and checks that its answer leads from the held value to the wanted one.
func follow(socket *websocket.Conn, frame wire.Follow, held, want wire.Value) (bytes int, err error) {
	answer, err := exchange(socket, frame)
	if err != nil {
		return 0, err
	}
	update, ok := answer.(wire.Update)
	if !ok || held.Apply(update.Change) != nil || len(wire.AppendChange(nil, held, want)) > 0 {
		return 0, fmt.Errorf("following %s got %.200v", frame.Key, answer)
	}
	return len(wire.Append(wire.Append(nil, frame), update)), nil
}

// startFollower follows a key that has some value, until the trial closes the socket.
func startFollower(socket *websocket.Conn, key string, value wire.Value) (*follower, error) {
	if _, err := follow(socket, wire.Follow{Request: 1, Key: key}, wire.Value{}, value); err != nil {
		return nil, err
	}
	f := &follower{socket: socket}
	go f.listen()
	return f, nil
}

// startFollowers follows the canvas on many sockets. A few start at a time, since each is sent the whole value.
func (t *trial) startFollowers(s *server, count int, value wire.Value) ([]*follower, error) {
	const atOnce = 10
	followers := make([]*follower, count)
	for group := range slices.Chunk(followers, atOnce) {
		sockets, err := t.openSockets(s, "", len(group))
		if err != nil {
			return nil, err
		}
		err = inParallel(t.ctx, len(group), func(_ context.Context, i int) (err error) {
			group[i], err = startFollower(sockets[i], canvasKey, value)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return followers, nil
}

func (f *follower) listen() {
	err := f.socket.NetConn().SetDeadline(time.Time{})
	for err == nil {
		var message []byte
		_, message, err = f.socket.ReadMessage()
		f.mu.Lock()
		if f.err = err; err == nil {
			f.arrivals = append(f.arrivals, arrival{time.Now(), message})
		}
		f.mu.Unlock()
	}
}

// replay applies what has arrived to a copy of the first value, and shows each step to seen.
func (f *follower) replay(first wire.Value, seen func(wire.Value, arrival)) (wire.Value, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	value := first.Clone()
	for _, arrived := range f.arrivals {
		frames, err := wire.Parse(arrived.message)
		if err != nil {
			return value, err
		}
		for _, frame := range frames {
			if update, ok := frame.(wire.Update); !ok || value.Apply(update.Change) != nil {
				return value, fmt.Errorf("a follower got %.200v", frame)
			}
		}
		seen(value, arrived)
	}
	return value, f.err
}

// converge waits until a follower has the wanted value.
func (t *trial) converge(f *follower, first, want wire.Value) error {
	converged, err := t.waitUntil(serverTimeout, func() (bool, error) {
		value, err := f.replay(first, func(wire.Value, arrival) {})
		return len(wire.AppendChange(nil, value, want)) == 0, err
	})
	if err == nil && !converged {
		return fmt.Errorf("a follower lacks changes after %v", serverTimeout)
	}
	return err
}
