package e2e

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local"
)

var recordInto = flag.String("record-fixtures", "", "a new folder in which to record this build's formats")

type fixtureFolder string

func (f fixtureFolder) save(t *testing.T, name string, content []byte) {
	check(t, os.WriteFile(filepath.Join(string(f), name), content, 0o644))
}

func TestRecordFixtures(t *testing.T) {
	if *recordInto == "" {
		t.Skip("runs only with -record-fixtures")
	}
	path, err := filepath.Abs(*recordInto)
	check(t, err)
	check(t, os.Mkdir(path, 0o755))
	folder := fixtureFolder(path)
	folder.recordData(t)
	folder.recordFrames(t)
	folder.recordMoreFrames(t)
	folder.recordStoredBatch(t)
	folder.subfolder(t, "lists").recordLists(t)
	folder.subfolder(t, "records").recordRecords(t)
	for name, start := range engines {
		folder.subfolder(t, name).recordRedis(t, start(t))
	}
}

func messageOf(frames ...wire.Frame) (message []byte) {
	for _, frame := range frames {
		message = wire.Append(message, frame)
	}
	return message
}

func batchOf(writer byte, sequence uint64, entries ...wire.Entry) wire.Batch {
	batch := wire.Batch{Writer: wire.Writer{writer}, Sequence: sequence, AgeMillis: 300}
	for _, entry := range entries {
		batch.Entries = wire.AppendEntry(batch.Entries, entry)
	}
	return batch
}

var (
	adminHello = wire.Hello{Version: wire.Version, Token: format1AdminToken}
	pageHello  = wire.Hello{Version: wire.Version, Site: "blog"}
	pageVisits = batchOf('v', 1,
		wire.Entry{Kind: wire.Visit, Key: "/a", Visit: &wire.VisitValue{Identity: wire.ByRegister, Register: hll.Register{Index: 9, Rank: 2}, Referrer: "search.example"}},
		wire.Entry{Kind: wire.Visit, Key: "/a", Visit: &wire.VisitValue{Identity: wire.ByID, ID: [16]byte{1}}},
		wire.Entry{Kind: wire.Visit, Key: "/b", Visit: &wire.VisitValue{Identity: wire.Derived, Event: "signup"}})
)

// recordMark sets the store's clock far ahead, since a mark lasts only eight days.
func (f fixtureFolder) recordMark(t *testing.T, data string) {
	keys, err := local.Open(local.Options{Dir: filepath.Join(data, "store"), Now: func() time.Time { return time.Date(2250, 1, 1, 0, 0, 0, 0, time.UTC) }})
	check(t, err)
	_, err = keys.Apply(t.Context(), store.Batch{
		Changes: []store.Change{{Op: store.Increment, Key: "marked", Amount: 5}},
		Mark:    &store.Mark{Scope: "admin", Writer: wire.Writer{'m'}, Sequence: 1},
	})
	check(t, errors.Join(err, keys.Close()))
	f.save(t, "marked-batch.bin", messageOf(adminHello, batchOf('m', 1, wire.Entry{Kind: wire.Increment, Key: "marked", Amount: 5})))
}

func writeEveryKind(t *testing.T, c *respConn, place, more string) {
	dense := []string{"PFADD", place + "dense"}
	for i := range 5000 {
		dense = append(dense, strconv.Itoa(i))
	}
	commands := [][]string{dense, {"SET", place + "long", strings.Repeat("ab", 20_000)}, {"SET", place + "runs", strings.Repeat("\xff", 10_000)}}
	for i := range 2000 {
		commands = append(commands, []string{"SETBIT", place + "many", strconv.Itoa(i * 1000), "1"})
	}
	for command := range strings.SplitSeq("PFADD @sparse a b c; EXPIREAT @sparse "+format1Deadline+"; INCRBY @counter -42; SET @text héllo;"+
		"SETBIT @few 7 1; SETBIT @few 4294967295 1; SET @expired x PX 400; SET @deleted x; DEL @deleted;"+more, ";") {
		commands = append(commands, strings.Fields(strings.ReplaceAll(command, "@", place)))
	}
	for i, reply := range c.pipeline(commands...) {
		if reply.kind == '-' {
			t.Fatalf("%.3q: %s", commands[i], reply)
		}
	}
}

func (f fixtureFolder) recordData(t *testing.T) {
	data := t.TempDir()
	s := serveFolder(t, data)
	dialRESP(t, s.RESP).pipeline([]string{"SET", "flushed", "x"}, []string{"FLUSHALL"})
	check(t, s.Signal(os.Interrupt))
	f.recordMark(t, data)
	s.Restart()

	createFormat1Site(t, s)
	importFormat1Log(t, s)
	sendByPost(t, s.URL, messageOf(pageHello, pageVisits), 0)
	for _, request := range []string{
		`POST /v1/sites/blog/activity {"event": "lesson", "days": [{"date": "2020-03-05", "users": ["u1", "ü2"]}, {"date": "2020-03-06", "users": ["u1"]}]}`,
		`PUT /v1/sites/blog/starting {"path": "/carried", "visitors": 70, "views": 90}`,
		`POST /v1/sites/blog/merge {"from": "/logged", "into": "/merged"}`,
	} {
		expectFields(t, s, s.AdminToken, request, `{"error": null}`)
	}
	f.save(t, "secret.json", expectFields(t, s, s.AdminToken, "GET /v1/sites/blog/secret", `{"error": null}`))
	var created struct{ Token string }
	check(t, json.Unmarshal(expectFields(t, s, s.AdminToken, `POST /v1/tokens {"name": "reader", "prefixes": ["tables:"]}`, `{"name": "reader"}`), &created))
	f.save(t, "api-token", []byte(created.Token))
	writeEveryKind(t, dialRESP(t, s.RESP), "tables:", "PFADD both:hll a b; SET both:counter 5 EXAT "+format1Deadline+"; SETBIT both:bits 1 1; SET both:deleted x")
	check(t, s.Signal(os.Interrupt))

	// The kill must come before the next checkpoint. TestFormat1FolderDependsOnItsJournal tells.
	s.Restart()
	writeEveryKind(t, dialRESP(t, s.RESP), "journal:", "PFADD both:hll c; INCRBY both:counter 7; PERSIST both:counter; SETBIT both:bits 1 0; SETBIT both:bits 2 1; DEL both:deleted")
	_, backup := askAs(t, s.URL, s.AdminToken, "GET /v1/backup")
	s.Kill()
	check(t, local.VerifyBackup(bytes.NewReader(backup)))
	f.save(t, "backup.zst", backup)
	check(t, os.CopyFS(filepath.Join(string(f), "data"), os.DirFS(data)))
}

func raising(key string, elements int) wire.Entry {
	entry := wire.Entry{Kind: wire.Raise, Key: key, Registers: new(hll.Sketch)}
	for i := range elements {
		entry.Registers.AddString(strconv.Itoa(i))
	}
	return entry
}

func changingBits(kind wire.Kind, key string, first, count, step uint32) wire.Entry {
	entry := wire.Entry{Kind: kind, Key: key, Bits: new(bitmap.Bitmap)}
	for i := range count {
		entry.Bits.Set(first + i*step)
	}
	return entry
}

func compressedBatches(t *testing.T) (deflated, zstandard wire.Compressed) {
	first, second := messageOf(batchOf('d', 1, raising("deflated", 300))), messageOf(batchOf('z', 1, raising("zstd", 3000)))
	var packed bytes.Buffer
	deflater, err := flate.NewWriter(&packed, flate.DefaultCompression)
	check(t, err)
	_, err = deflater.Write(first)
	check(t, errors.Join(err, deflater.Close()))
	return wire.Compressed{Codec: wire.Deflate, Size: len(first), Data: packed.Bytes()},
		wire.Compressed{Codec: wire.Zstd, Size: len(second), Data: zstd.EncodeTo(nil, second)}
}

func queriesOf(hello wire.Hello, keys ...string) []byte {
	message := messageOf(hello)
	for i, key := range keys {
		message = wire.Append(message, wire.Query{Request: uint64(i + 1), Keys: strings.Fields(key)})
	}
	return message
}

func (f fixtureFolder) recordFrames(t *testing.T) {
	everyKind := batchOf('a', 1, raising("few", 3), raising("many", 100_000), changingBits(wire.SetBits, "bits", 0, 5000, 2),
		changingBits(wire.ClearBits, "bits", 0, 10, 1), wire.Entry{Kind: wire.Increment, Key: "hits", Amount: -2},
		wire.Entry{Kind: wire.Increment, Key: "few", Amount: 1})
	deflated, zstandard := compressedBatches(t)
	f.recordAnswers(t, "frames.json", []recordedMessage{
		{About: "each kind of change, and one of the wrong type", Sent: messageOf(adminHello, everyKind)},
		{About: "the same batch again", Sent: messageOf(adminHello, everyKind)},
		{About: "a batch too far ahead", Sent: messageOf(adminHello, batchOf('a', 100, raising("few", 9)))},
		{About: "compressed batches", Sent: messageOf(adminHello, deflated, zstandard)},
		{About: "counts", Sent: queriesOf(adminHello, "few", "many", "bits", "hits", "deflated", "zstd", "few deflated", "missing")},
		{About: "a watch and a ping", Sent: messageOf(adminHello, wire.Unwatch{Request: 1}, wire.Watch{Request: 2, Key: "few"}, wire.Ping{})},
		{About: "a first check-in", Sent: messageOf(adminHello, batchOf('u', 1, changingBits(wire.SetBits, wire.UserKey("blog", "lesson", "u1"), 0, 1, 1)))},
		{About: "a page's visits", Sent: messageOf(pageHello, pageVisits, wire.Here{Token: "12345678", URL: "/a"})},
		{About: "a page's own key and another", Sent: messageOf(pageHello, batchOf('p', 1, raising("blog:q:all", 2), raising("few", 9)))},
		{About: "a page's counts", Sent: queriesOf(pageHello, "blog:q:all", "hc:blog:figure:site-views", "hc:blog:figure:page-visitors:/a", "few")},
		{About: "a wrong token", Sent: messageOf(wire.Hello{Version: wire.Version, Token: "wrong"})},
	})
}

func (f fixtureFolder) recordMoreFrames(t *testing.T) {
	checkIn := func(kind wire.Kind, sequence, bit uint32) []byte {
		return messageOf(adminHello, batchOf('u', uint64(sequence), changingBits(kind, wire.UserKey("blog", "lesson", "u1"), bit, 1, 1)))
	}
	old, settling := batchOf('o', 1, incrementing("old", 1)), batchOf('s', 100, incrementing("settled", 1))
	old.AgeMillis, settling.Settled = wire.MaxAgeMillis+1, 99
	const figure = "hc:blog:figure:"
	f.recordAnswers(t, "more-frames.json", []recordedMessage{
		{About: "a check-in", Sent: checkIn(wire.SetBits, 1, 0)},
		{About: "its undoing", Sent: checkIn(wire.ClearBits, 2, 0)},
		{About: "a check-in that is first again", Sent: checkIn(wire.SetBits, 3, 0)},
		{About: "a check-in with another bit", Sent: checkIn(wire.SetBits, 4, 1)},
		{About: "a batch that is too old", Sent: messageOf(adminHello, old)},
		{About: "a batch that gives up on earlier ones", Sent: messageOf(adminHello, settling)},
		{About: "a Here with no token and no URL", Sent: messageOf(pageHello, pageVisits, wire.Here{})},
		{About: "the other figures", Sent: queriesOf(pageHello, figure+"site-visitors", figure+"page-views:/a", figure+"page-online:/none", figure+"users-online")},
		{About: "an unknown site", Sent: messageOf(wire.Hello{Version: wire.Version, Site: "none"})},
	})
}

func (f fixtureFolder) recordAnswers(t *testing.T, name string, messages []recordedMessage) {
	s := serveFolder(t, t.TempDir())
	createFormat1Site(t, s)
	for i := range messages {
		messages[i].Answer = sendByPost(t, s.URL, messages[i].Sent, 0)
		t.Log(messages[i].About, meaningOf(t, messages[i].Answer))
	}
	f.saveJSON(t, name, messages)
}

func (f fixtureFolder) recordStoredBatch(t *testing.T) {
	tab := replica.New(replica.Config{Writer: wire.Writer{'t'}, Persist: true})
	seen, err := tab.HLL("seen")
	check(t, err)
	bits, err := tab.Bitmap("bits")
	check(t, err)
	check(t, errors.Join(seen.AddString("a"), bits.Set(7), bits.Clear(8), tab.Increment("hits", -3)))
	tab.Seal(format1Sealed)
	f.save(t, "stored-batch.bin", tab.Events()[0].Record)
}
