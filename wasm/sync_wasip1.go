package main

import (
	"slices"
	"strings"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
)

var local *replica.Replica

// start takes the fields writer, site and token.
//
//go:wasmexport start
func start(hasSockets, persist bool) {
	in := fields(input)
	config := replica.Config{Writer: wire.Writer(in.next()), Site: string(in.next()), Token: string(in.next()), Transport: replica.PostOnly, Persist: persist}
	if hasSockets {
		config.Transport = replica.SocketOrPost
	}
	local, followers = replica.New(config), map[uint32]*replica.Follower{}
}

//go:wasmexport step
func step(now float64) { putAction(local.Step(int64(now))) }

//go:wasmexport done
func done(hangingUp bool) { putAction(local.Done(hangingUp)) }

func putAction(action replica.Action) {
	switch action.Kind {
	case replica.Wait:
		putText("wait")
		putNumber(float64(action.WaitMillis))
	case replica.Dial:
		putText("dial")
	case replica.Send:
		putText("send")
		putBytes(action.Message)
	case replica.Post:
		putText("post")
		putBytes(action.Message)
	case replica.Hangup:
		putText("hangup")
	}
}

var eventNames = [...]string{
	replica.Sealed:        "sealed",
	replica.Settled:       "settled",
	replica.Refused:       "refused",
	replica.Counted:       "counted",
	replica.RequestFailed: "requestFailed",
	replica.Online:        "online",
	replica.Offline:       "offline",
	replica.Failed:        "failed",
	replica.First:         "first",
	replica.Updated:       "updated",
	replica.Changed:       "changed",
	replica.Deferred:      "deferred",
}

// eventName keeps "first" for built-in keys. An older script may take over a claim's batch, and would
// report its win as a check-in.
func eventName(event replica.Event) string {
	if event.Kind == replica.First && !strings.HasPrefix(event.Key, "hc:") {
		return "won"
	}
	return eventNames[event.Kind]
}

//go:wasmexport events
func events() {
	for _, event := range local.Events() {
		putText(eventName(event))
		putBytes(event.Writer[:])
		putNumber(float64(event.Sequence))
		putBytes(event.Record)
		putNumber(float64(event.Ticket))
		putText(event.Key)
		putNumber(float64(event.Request))
		putNumber(float64(event.Count))
		putText(string(event.Code))
		putText(event.Message)
	}
}

//go:wasmexport opened
func opened(now float64) { local.Opened(int64(now)) }

//go:wasmexport receive
func receive(now float64) { local.Receive(int64(now), slices.Clone(firstField())) }

//go:wasmexport closed
func closed(now float64) { local.Closed(int64(now)) }

//go:wasmexport pause
func pause() { local.Pause() }

//go:wasmexport resume
func resume() { local.Resume() }

//go:wasmexport seal
func seal(now float64) float64 { return float64(local.Seal(int64(now))) }

//go:wasmexport acked
func acked(ticket float64) bool { return local.Acked(uint64(ticket)) }

//go:wasmexport backlog
func backlog() uint32 {
	batches, _ := local.Backlog()
	return uint32(batches)
}

//go:wasmexport beacon
func beacon(now float64, limit uint32) { putBytes(local.Beacon(int64(now), int(limit))) }

// adopt puts, for each record, the code and the message of why it was left out, or empty ones.
//
//go:wasmexport adopt
func adopt(now float64, count uint32) {
	in, records := fields(input), make([][]byte, count)
	for i := range records {
		records[i] = in.next()
	}
	for _, err := range local.Adopt(int64(now), records...) {
		code, message := "", ""
		if err != nil {
			code, message = string(codeOf(err)), err.Error()
		}
		putText(code)
		putText(message)
	}
}

//go:wasmexport query
func query(now float64, count uint32) float64 {
	in, keys := fields(input), make([]string, count)
	for i := range keys {
		keys[i] = in.key()
	}
	request, err := local.Query(int64(now), keys...)
	succeeded(err)
	return float64(request)
}

//go:wasmexport watch
func watch() float64 {
	request, err := local.Watch(firstKey())
	succeeded(err)
	return float64(request)
}

//go:wasmexport cancel
func cancel(request float64) { local.Cancel(uint64(request)) }
