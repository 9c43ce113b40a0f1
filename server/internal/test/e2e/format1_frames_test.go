package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// format1Sealed is when the stored batch was made, by the clock that its replica was given.
const format1Sealed = 1_700_000_000_000

// recordedMessage is all that a client sent on one connection, and all that it heard.
type recordedMessage struct {
	About  string `json:"about"`
	Sent   []byte `json:"sent"`
	Answer []byte `json:"answer"`
}

func createFormat1Site(t *testing.T, s *testbed.Server) {
	expectFields(t, s, s.AdminToken, `PUT /v1/sites/blog {"origins": ["https://blog.example"], "timezone": "Asia/Tokyo",
		"public_counts": true, "public": [{"prefix": "blog:q:", "type": "hll"}]}`, `{"timezone": "Asia/Tokyo"}`)
}

// meaningOf leaves out what is not promised: texts for people, and the order of answers.
func meaningOf(t *testing.T, message []byte) (meaning []string) {
	t.Helper()
	frames, err := wire.Parse(message)
	check(t, err)
	for _, frame := range frames {
		switch f := frame.(type) {
		case wire.Ack:
			for i := range f.Refusals {
				f.Refusals[i].Message = ""
			}
		case wire.Error:
			f.Message = ""
			frame = f
		case wire.Retry:
			f.AfterMillis = 0
			frame = f
		}
		meaning = append(meaning, fmt.Sprintf("%T%+v", frame, frame))
	}
	slices.Sort(meaning)
	return meaning
}

func sendByPost(t *testing.T, base string, message []byte, _ int) []byte {
	_, answer := askAs(t, base, "", "POST /v1/sync "+string(message))
	return answer
}

func sendBySocket(t *testing.T, base string, message []byte, frames int) (answer []byte) {
	dialer := websocket.Dialer{Subprotocols: []string{"headcount.v1"}}
	socket, response, err := dialer.Dial("ws"+strings.TrimPrefix(base, "http")+"/v1/sync", pageHeader())
	check(t, err)
	defer func() { _, _ = response.Body.Close(), socket.Close() }()
	check(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	check(t, socket.WriteMessage(websocket.BinaryMessage, message))
	for len(answer) == 0 || len(meaningOf(t, answer)) < frames {
		_, more, err := socket.ReadMessage()
		check(t, err)
		answer = append(answer, more...)
	}
	return answer
}

func TestFormat1Frames(t *testing.T) {
	t.Parallel()
	replayFrames(t, "frames.json")
	replayFrames(t, "more-frames.json")
}

func replayFrames(t *testing.T, file string) {
	var recorded []recordedMessage
	if check(t, json.Unmarshal(readFormat1(t, file), &recorded)); len(recorded) == 0 {
		t.Fatal("no frames are recorded")
	}
	for name, send := range map[string]func(*testing.T, string, []byte, int) []byte{"post": sendByPost, "websocket": sendBySocket} {
		t.Run(file+"/"+name, func(t *testing.T) {
			t.Parallel()
			s := serveFolder(t, t.TempDir())
			createFormat1Site(t, s)
			for _, message := range recorded {
				want := meaningOf(t, message.Answer)
				if got := meaningOf(t, send(t, s.URL, message.Sent, len(want))); !slices.Equal(got, want) {
					t.Errorf("%s:\n got %s\nwant %s", message.About, got, want)
				}
			}
		})
	}
}

func TestFormat1StoredBatch(t *testing.T) {
	t.Parallel()
	const now = format1Sealed + 1000
	tab := replica.New(replica.Config{Writer: wire.Writer{'n'}, Token: format1AdminToken})
	check(t, tab.Adopt(now, readFormat1(t, "stored-batch.bin"))[0])
	s := serveFolder(t, t.TempDir())
	c := dialRESP(t, s.RESP)
	c.expect("SETBIT bits 8 1", ":0")
	sendByPost(t, s.URL, tab.Beacon(now, wire.MaxMessage), 0)
	for command, want := range map[string]string{"PFCOUNT seen": ":1", "GETBIT bits 7": ":1", "GETBIT bits 8": ":0", "GET hits": "$-3"} {
		c.expect(command, want)
	}
}
