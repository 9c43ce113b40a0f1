package users

import (
	"slices"
	"time"

	"github.com/headcount/headcount/server/internal/online/exchange"
)

const (
	// disconnectTTL outlasts a failover of the engine.
	disconnectTTL  = 30 * time.Second
	maxDisconnects = 100_000
)

// disconnects are the users whom this server has lately disconnected, for the others to disconnect too.
type disconnects struct {
	recent []disconnect
	// count numbers them from 1.
	count uint64
}

type disconnect struct {
	site, user string
	number     uint64
	at         time.Time
}

func (e *disconnects) add(site, user string) {
	e.count++
	e.recent = append(e.recent, disconnect{site, user, e.count, time.Now()})
	e.recent = e.recent[max(0, len(e.recent)-maxDisconnects):]
}

func (r *Tracker) disconnectTopic() exchange.Topic {
	var count uint64
	length := -1
	// applied has the number of each server's last disconnect that was carried out here.
	applied := map[string]uint64{}
	return exchange.Topic{
		Name: "expulsions", KeepOnStop: true,
		Capture: func(string) *exchange.Writer {
			r.mu.Lock()
			defer r.mu.Unlock()
			own := &r.shared.disconnects
			own.recent = slices.DeleteFunc(own.recent, func(e disconnect) bool { return time.Since(e.at) > disconnectTTL })
			if count == own.count && length == len(own.recent) {
				return nil
			}
			count, length = own.count, len(own.recent)
			return writeDisconnects(own.recent)
		},
		Merge: func(round exchange.Round) {
			applied = r.applyDisconnects(exchange.Parse(round, readDisconnects), applied)
		},
	}
}

func (r *Tracker) applyDisconnects(others map[string][]disconnect, before map[string]uint64) (applied map[string]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	applied = map[string]uint64{}
	for server, list := range others {
		for _, e := range list {
			applied[server] = e.number
			if e.number > before[server] {
				r.disconnectUser(e.site, e.user)
			}
		}
	}
	return applied
}

func writeDisconnects(list []disconnect) *exchange.Writer {
	w := exchange.NewWriter()
	w.List(len(list))
	for _, e := range list {
		w.Text(e.site)
		w.Text(e.user)
		w.Number(e.number)
	}
	return w
}

func readDisconnects(r *exchange.Reader) (list []disconnect) {
	for range r.List() {
		list = append(list, disconnect{site: r.Text(), user: r.Text(), number: r.Number()})
	}
	return list
}
