package users

import (
	"slices"
	"time"

	"github.com/headcount/headcount/server/internal/online/exchange"
)

const (
	// expulsionLife outlasts a failover of the engine.
	expulsionLife = 30 * time.Second
	maxExpulsions = 100_000
)

// expulsions are the users whom this server has lately expelled, for the others to expel too.
type expulsions struct {
	recent []expulsion
	// count numbers them from 1.
	count uint64
}

type expulsion struct {
	site, user string
	number     uint64
	at         time.Time
}

func (e *expulsions) add(site, user string) {
	e.count++
	e.recent = append(e.recent, expulsion{site, user, e.count, time.Now()})
	e.recent = e.recent[max(0, len(e.recent)-maxExpulsions):]
}

func (r *Roster) expulsionTopic() exchange.Topic {
	var count uint64
	length := -1
	// obeyed has the number of each server's last expulsion that was carried out here.
	obeyed := map[string]uint64{}
	return exchange.Topic{
		Name: "expulsions", Lingers: true,
		Capture: func(string) *exchange.Writer {
			r.mu.Lock()
			defer r.mu.Unlock()
			own := &r.shared.expulsions
			own.recent = slices.DeleteFunc(own.recent, func(e expulsion) bool { return time.Since(e.at) > expulsionLife })
			if count == own.count && length == len(own.recent) {
				return nil
			}
			count, length = own.count, len(own.recent)
			return writeExpulsions(own.recent)
		},
		Merge: func(round exchange.Round) { obeyed = r.obey(exchange.Parse(round, readExpulsions), obeyed) },
	}
}

func (r *Roster) obey(others map[string][]expulsion, before map[string]uint64) (obeyed map[string]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	obeyed = map[string]uint64{}
	for server, list := range others {
		for _, e := range list {
			if obeyed[server] = e.number; e.number > before[server] {
				r.expel(e.site, e.user)
			}
		}
	}
	return obeyed
}

func writeExpulsions(list []expulsion) *exchange.Writer {
	w := exchange.NewWriter()
	w.List(len(list))
	for _, e := range list {
		w.Text(e.site)
		w.Text(e.user)
		w.Number(e.number)
	}
	return w
}

func readExpulsions(r *exchange.Reader) (list []expulsion) {
	for range r.List() {
		list = append(list, expulsion{site: r.Text(), user: r.Text(), number: r.Number()})
	}
	return list
}
