package e2e

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// farAhead replaces the deadlines that would pass within weeks of a recording.
var farAhead = time.Date(2300, 1, 1, 0, 0, 0, 0, time.UTC)

// lateWrites are cut short over Redis.
var lateWrites = []string{lateLog, lateImport, `PUT /v1/sites/late/starting {"visitors": 10, "views": 20}`}

func (f fixtureFolder) subfolder(t *testing.T, name string) fixtureFolder {
	path := filepath.Join(string(f), name)
	check(t, os.Mkdir(path, 0o755))
	return fixtureFolder(path)
}

func (f fixtureFolder) saveJSON(t *testing.T, name string, value any) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	check(t, err)
	f.save(t, name, append(encoded, '\n'))
}

func fieldOf(t *testing.T, s *testbed.Server, request, field string) string {
	var answer map[string]any
	check(t, json.Unmarshal(expectFields(t, s, s.AdminToken, request, succeeds), &answer))
	return answer[field].(string)
}

// writeEveryRecord makes what expectEveryRecord looks for, except the late writes and the last batch.
func writeEveryRecord(t *testing.T, s *testbed.Server, fixTimes func()) (held heldByClients) {
	// A salt's deadline is hashed with it, so it is fixed before the visit that will be repeated.
	expectFields(t, s, s.AdminToken, "PUT /v1/sites/blog "+blogSettings, succeeds)
	sendByPost(t, s.URL, messageOf(pageHello, pageVisits), 0)
	// The sweep at a start removes the days that are not kept.
	importLog(t, s, "archive", format1Log)
	keepDays := int(time.Since(time.Date(2020, 3, 6, 0, 0, 0, 0, time.UTC))/(24*time.Hour)) + 1
	expectFields(t, s, s.AdminToken, fmt.Sprintf(`PUT /v1/sites/archive {"keep_days": %d}`, keepDays), succeeds)
	check(t, s.Signal(os.Interrupt))
	fixTimes()
	s.Restart()
	awaitFields(t, s, "GET /v1/key?key=hc:archive:uv:2020-03-05", failsWith(wire.CodeNotFound))

	importFormat1Log(t, s)
	for _, request := range []string{
		`PUT /v1/sites/archive {"keep_days": 0}`,
		"PUT /v1/sites/numbers " + numbersSettings,
		`POST /v1/sites/late/log {"texts": [""], "hits": []}`,
		`PUT /v1/sites/blog/starting {"visitors": 700, "views": 900}`,
		`PUT /v1/sites/blog/starting {"path": "/carried", "visitors": 70, "views": 90}`,
		`POST /v1/sites/blog/merge {"from": "/logged", "into": "/merged"}`,
		`POST /v1/sites/numbers/activity {"days": [{"date": "2020-03-05", "users": [7, 1000]}]}`,
		`POST /v1/sites/blog/activity {"event": "lesson", "days": [{"date": "2020-03-05", "users": ["u1", "ü2", "erased"]}]}`,
		`POST /v1/sites/blog/activity {"event": "lesson", "days": [{"date": "2020-03-06", "users": ["u1"]}]}`,
		"DELETE /v1/sites/blog/users?user=erased",
		// As a check-in would that was under way during the erasure.
		`POST /v1/setbit {"key": "hc:blog:active:lesson:2020-03-05", "offset": 2, "value": 1}`,
		backendCheckIn,
		importing(7, 1, 2),
	} {
		expectFields(t, s, s.AdminToken, request, succeeds)
	}
	held.makeCredentials(t, s)
	expectFields(t, s, signedFor(t, "u1", held.Secret), ownCheckIn, `{"first": true}`)
	held.sendBatches(t, s)
	return held
}

func (held *heldByClients) makeCredentials(t *testing.T, s *testbed.Server) {
	held.Token = fieldOf(t, s, `POST /v1/tokens {"name": "backend", "prefixes": ["app:", "more:"], "write": true}`, "token")
	held.RevokedToken = fieldOf(t, s, `POST /v1/tokens {"name": "revoked", "prefixes": [""]}`, "token")
	expectFields(t, s, s.AdminToken, "DELETE /v1/tokens/"+strings.Split(held.RevokedToken, "_")[1], succeeds)
	held.PreviousSecret = fieldOf(t, s, "GET /v1/sites/blog/secret", "secret")
	held.Secret = fieldOf(t, s, "POST /v1/sites/blog/secret", "secret")
	_, cookies := askForSession(t, s, http.MethodPost, "", `{"token": "`+s.AdminToken+`"}`)
	held.Session = cookies[0].Name + "=" + cookies[0].Value
	held.Unchanging = map[string]string{}
	for _, request := range []string{"GET /v1/tokens", "GET /v1/sites/blog/secret"} {
		held.Unchanging[request] = string(postponeGrace(expectFields(t, s, s.AdminToken, request, succeeds)))
	}
}

func (held *heldByClients) sendBatches(t *testing.T, s *testbed.Server) {
	held.Batches = []recordedMessage{
		{About: "each kind of change, and a refusal", Sent: messageOf(adminHello, batchOf('a', 1, raising("few", 3), raising("many", 5000),
			changingBits(wire.SetBits, "bits", 0, 40, 3), incrementing("hits", -2), incrementing("few", 1), incrementing("copied:hits", 100)))},
		{About: "batches with a gap", Sent: messageOf(adminHello, batchOf('g', 1, incrementing("gap", 1)), batchOf('g', 3, incrementing("gap", 300)))},
		{About: "a first check-in", Sent: messageOf(adminHello, batchOf('u', 1, changingBits(wire.SetBits, wire.UserKey("blog", "tap", "ü2"), 0, 1, 1)))},
		{About: "an API token's batch", Sent: messageOf(wire.Hello{Version: wire.Version, Token: held.Token}, batchOf('t', 1, incrementing("app:hits", 4)))},
		{About: "a page's key", Sent: messageOf(pageHello, batchOf('p', 1, incrementing("blog:q:a", 3)))},
		{About: "a page's visits", Sent: messageOf(pageHello, pageVisits)},
		{About: "a storage-free visit", Sent: storageFreeVisit('s', "/storage-free")},
	}
	for i := range held.Batches {
		held.Batches[i].Answer = sendByPost(t, s.URL, held.Batches[i].Sent, 0)
	}
	_, key := askAs(t, s.URL, s.AdminToken, "GET /v1/key?key=blog:q:a")
	held.Unchanging["GET /v1/key?key=blog:q:a"] = "{" + regexp.MustCompile(`"expires_at":"[^"]+"`).FindString(string(key)) + "}"
}

func (held *heldByClients) sendLastBatch(t *testing.T, s *testbed.Server) {
	message := messageOf(adminHello, batchOf('h', 1, incrementing("unmarked", 5)))
	sendByPost(t, s.URL, message, 0)
	held.Batches = append(held.Batches, recordedMessage{
		About: "the last batch, whose mark Redis did not store", Sent: message, Answer: messageOf(wire.Welcome{}, wire.Ack{Writer: wire.Writer{'h'}, Sequence: 1}),
	})
}

func postponeGrace(secret []byte) []byte {
	return regexp.MustCompile(`"previous_until":"[^"]+"`).ReplaceAll(secret, []byte(`"previous_until":"`+farAhead.Format(time.RFC3339)+`"`))
}

// withFixedTimes moves a record's deadline far ahead, and a merge's start past its grace. It counts
// from the end of the value, to which Pebble adds a header.
func withFixedTimes(name string, value []byte) []byte {
	value = bytes.Clone(value)
	switch kind, _, _ := strings.Cut(name, "/"); kind {
	case "session":
		binary.BigEndian.PutUint64(value[len(value)-8:], uint64(farAhead.Unix()))
	case "salt":
		binary.BigEndian.PutUint64(value[len(value)-40:], uint64(farAhead.Unix()))
	case "secret":
		return postponeGrace(value)
	case "merge":
		return regexp.MustCompile(`"began":"\d{4}`).ReplaceAll(value, []byte(`"began":"2020`))
	}
	return value
}

func (f fixtureFolder) recordRecords(t *testing.T) {
	data := t.TempDir()
	s := serveFolder(t, data)
	fixTimes := func() { fixTimesInPebble(t, filepath.Join(data, "store")) }
	held := writeEveryRecord(t, s, fixTimes)
	for _, request := range lateWrites {
		expectFields(t, s, s.AdminToken, request, succeeds)
	}
	held.sendLastBatch(t, s)
	c := dialRESP(t, s.RESP)
	c.do("SET", "set-as-a-string", c.do("GET", "few").text)
	check(t, s.Signal(os.Interrupt))

	fixTimes()
	check(t, os.CopyFS(filepath.Join(string(f), "data"), os.DirFS(data)))
	f.saveJSON(t, "clients.json", held)
}

func fixTimesInPebble(t *testing.T, folder string) {
	const private = "d\x00\x00\x00\x00v"
	db, err := pebble.Open(folder, &pebble.Options{})
	check(t, err)
	entries, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte(private), UpperBound: []byte(private + "\xff")})
	check(t, err)
	for entries.First(); entries.Valid(); entries.Next() {
		name, value := string(entries.Key()[len(private):]), entries.Value()
		if record, ok := strings.CutPrefix(name, "r"); ok {
			value = withFixedTimes(record, value)
		} else {
			// A writer's mark is its kind, its deadline and its data.
			_, size := binary.Uvarint(value[1:])
			value = slices.Concat(value[:1], binary.AppendUvarint(nil, uint64(farAhead.UnixMilli())), value[1+size:])
		}
		check(t, db.Set(entries.Key(), value, pebble.NoSync))
	}
	check(t, entries.Close())
	check(t, db.Compact(t.Context(), nil, []byte{0xff}, false))
	check(t, db.Close())
}

func (f fixtureFolder) recordRedis(t *testing.T, engine *testbed.Cluster) {
	s := serveRedis(t, engine)
	held := writeEveryRecord(t, s, func() { fixTimesInRedis(t, engine) })
	stayOnline(t, s, engine)
	// Notes expire soon after their batch. If they stayed, a retry would not depend on its mark.
	for _, node := range engine.Primaries {
		for _, key := range node.Client.Keys(t.Context(), "{*}hc:*:*").Val() {
			check(t, node.Client.Del(t.Context(), key).Err())
		}
	}

	// A server that cannot read marks saves a correction and stops before it applies it.
	allowKeys(t, engine, "~[^{]*", "~{*}hc:[^m]*")
	for _, request := range lateWrites {
		expectFields(t, s, s.AdminToken, request, `{"error": {}}`)
	}
	// One that cannot write them applies a batch and leaves only its notes.
	allowKeys(t, engine, "~[^{]*", "~{*}hc:[^m]*", "%R~*")
	held.sendLastBatch(t, s)
	s.Kill()

	allowKeys(t, engine, "~*")
	fixTimesInRedis(t, engine)
	f.save(t, "keys.txt", dumpCommands(t, engine))
	f.saveJSON(t, "clients.json", held)
}

func fixTimesInRedis(t *testing.T, engine *testbed.Cluster) {
	const records = "{hc}hc:records"
	for _, node := range engine.Primaries {
		// The nodes that do not have the key answer with an error, and so with no records.
		for name, value := range node.Client.HGetAll(t.Context(), records).Val() {
			check(t, node.Client.HSet(t.Context(), records, name, withFixedTimes(name, []byte(value))).Err())
		}
	}
}

func stayOnline(t *testing.T, s *testbed.Server, engine *testbed.Cluster) {
	dialer := websocket.Dialer{Subprotocols: []string{"headcount.v1"}}
	socket, response, err := dialer.Dial("ws"+strings.TrimPrefix(s.URL, "http")+"/v1/sync", pageHeader())
	check(t, err)
	t.Cleanup(func() { _, _ = response.Body.Close(), socket.Close() })
	hello := wire.Hello{Version: wire.Version, Site: "numbers", Token: signedFor(t, "7", fieldOf(t, s, "GET /v1/sites/numbers/secret", "secret"))}
	check(t, socket.WriteMessage(websocket.BinaryMessage, messageOf(hello, wire.Here{Token: "12345678", URL: "/open"})))
	testbed.Eventually(t, "the server to publish who is online", func() bool {
		var snapshots []string
		for _, node := range engine.Primaries {
			snapshots = append(snapshots, node.Client.HVals(t.Context(), "{presence}hc:snapshots").Val()...)
		}
		all := strings.Join(snapshots, "")
		return strings.Contains(all, "/open") && strings.Count(all, "numbers") >= 2
	})
}

func allowKeys(t *testing.T, engine *testbed.Cluster, patterns ...string) {
	for _, node := range engine.Primaries {
		check(t, node.Client.ACLSetUser(t.Context(), "default", append([]string{"resetkeys"}, patterns...)...).Err())
	}
}

// dumpCommands is the reverse of loadCommands. It leaves out the lives of marks, notes and snapshots.
func dumpCommands(t *testing.T, engine *testbed.Cluster) []byte {
	ctx := t.Context()
	var lines []string
	for _, node := range engine.Primaries {
		for _, key := range node.Client.Keys(ctx, "*").Val() {
			switch kind := node.Client.Type(ctx, key).Val(); kind {
			case "string":
				words := []string{"SET", key, node.Client.Get(ctx, key).Val()}
				if node.Client.TTL(ctx, key).Val() > 365*24*time.Hour {
					words = append(words, "PXAT", fmt.Sprint(node.Client.PExpireTime(ctx, key).Val().Milliseconds()))
				}
				lines = append(lines, quoteWords(words...))
			case "hash":
				for field, value := range node.Client.HGetAll(ctx, key).Val() {
					if key == "{presence}hc:editions" {
						value = fmt.Sprint(strings.Fields(value)[0], " ", farAhead.UnixMilli())
					}
					lines = append(lines, quoteWords("HSET", key, field, value))
				}
			case "zset":
				for _, member := range node.Client.ZRangeWithScores(ctx, key, 0, -1).Val() {
					lines = append(lines, quoteWords("ZADD", key, fmt.Sprint(member.Score), fmt.Sprint(member.Member)))
				}
			default:
				t.Fatalf("key %q is a %s", key, kind)
			}
		}
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, ""))
}

// quoteWords writes a line that both Go and redis-cli read.
func quoteWords(words ...string) string {
	var line []byte
	for _, word := range words {
		line = append(line, ` "`...)
		for _, b := range []byte(word) {
			switch {
			case b == '"' || b == '\\':
				line = append(line, '\\', b)
			case b < ' ' || b > '~':
				line = fmt.Appendf(line, `\x%02x`, b)
			default:
				line = append(line, b)
			}
		}
		line = append(line, '"')
	}
	return string(line[1:]) + "\n"
}
