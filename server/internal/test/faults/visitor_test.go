package faults

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

const hotPages = 100

// visitor is an anonymous page at an address of its own.
type visitor struct {
	conn     *websocket.Conn
	number   int
	sequence uint64
}

func connectVisitor(t testing.TB, server doors, number int) *visitor {
	dialer := websocket.Dialer{Subprotocols: []string{wire.Subprotocol}, ReadBufferSize: 256, WriteBufferSize: 256}
	conn, answer, err := dialer.Dial("ws"+strings.TrimPrefix(server.URL, "http")+"/v1/sync", http.Header{
		"Origin":          {"https://blog.example"},
		"User-Agent":      {"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"},
		"X-Forwarded-For": {fmt.Sprintf("10.%d.%d.%d", byte(number>>16), byte(number>>8), byte(number))},
	})
	if err != nil {
		t.Fatal(err)
	}
	_ = answer.Body.Close()
	t.Cleanup(func() { _ = conn.Close() })
	if err := conn.WriteMessage(websocket.BinaryMessage, []byte(server.message())); err != nil {
		t.Fatal(err)
	}
	return &visitor{conn: conn, number: number}
}

// visit reports a view of the next page, and being on it. It returns once that is acked.
func (v *visitor) visit() error { return v.deliver(v.nextMessage()) }

func (v *visitor) nextMessage() []byte {
	v.sequence++
	id := fmt.Sprintf("%08d", v.number)
	batch := wire.Batch{Sequence: v.sequence, Settled: v.sequence - 1, Entries: wire.AppendEntry(nil, wire.Entry{
		Kind: wire.Visit, Key: fmt.Sprint("https://blog.example/page/", (v.number+int(v.sequence))%hotPages),
		Visit: &wire.VisitValue{Identity: wire.ByRegister, Register: hll.RegisterOf([]byte(id))},
	})}
	copy(batch.Writer[:], id)
	return wire.Append(wire.Append(nil, batch), wire.Here{Token: id})
}

func (v *visitor) deliver(message []byte) error {
	for {
		retry, err := v.offer(message)
		if retry == nil {
			return err
		}
		time.Sleep(time.Duration(retry.AfterMillis) * time.Millisecond)
	}
}

// offer sends a message once. An ack is neither a retry nor an error.
func (v *visitor) offer(message []byte) (*wire.Retry, error) {
	err := errors.Join(v.conn.SetReadDeadline(time.Now().Add(doorPatience)), v.conn.WriteMessage(websocket.BinaryMessage, message))
	for err == nil {
		_, answer, readErr := v.conn.ReadMessage()
		frames, parseErr := wire.Parse(answer)
		err = cmp.Or(readErr, parseErr)
		for _, frame := range frames {
			switch frame := frame.(type) {
			case wire.Ack:
				if len(frame.Refusals) > 0 {
					return nil, fmt.Errorf("refused: %+v", frame.Refusals)
				}
				return nil, nil
			case wire.Retry:
				return &frame, nil
			case wire.Error:
				return nil, errors.New(frame.Message)
			}
		}
	}
	return nil, err
}
