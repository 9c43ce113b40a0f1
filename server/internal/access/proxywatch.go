package access

import (
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/analytics/ingest"
)

const (
	// A verdict is on sampleSize different devices, of which nearlyAll must show the same fault.
	sampleSize = 20
	nearlyAll  = 18
	// warningTTL is how long a warning stands, and the least time between two in the log.
	warningTTL = time.Hour

	untrustedHeader = "X-Forwarded-For arrives from a peer that is not trusted, so its visitors share one address and one budget. If it is your proxy, name it with --trusted-proxy."
	sharedAddress   = "Nearly every visitor has the same address, and so they share one budget. Behind a proxy, have it set X-Forwarded-For and name it with --trusted-proxy."
)

// ProxyWatch notices a proxy that hides the addresses of visitors. Its zero value is ready.
type ProxyWatch struct {
	mu      sync.Mutex
	sample  map[ingest.Device]observation
	warning string
	seen    time.Time
	logged  time.Time
}

type observation struct {
	address   netip.Addr
	forwarded bool
}

// Observe looks at a request and at the peer that VisitorOf found for it.
func (w *ProxyWatch) Observe(request *http.Request, visitor Peer, proxies Proxies, log *slog.Logger) {
	hop, _ := parseHop(request.RemoteAddr)
	forwarded := request.Header.Get("X-Forwarded-For") != "" && !proxies.Contain(hop)
	w.mu.Lock()
	defer w.mu.Unlock()
	// Anyone on the internet can send the header, so there it takes a whole sample.
	if forwarded && (hop.IsLoopback() || hop.IsPrivate()) {
		w.warn(untrustedHeader, log)
		return
	}
	if visitor.Origin == "" {
		return
	}
	if w.sample == nil {
		w.sample = map[ingest.Device]observation{}
	}
	w.sample[visitor.Device] = observation{visitor.Address, forwarded}
	if len(w.sample) == sampleSize {
		w.evaluate(log)
		clear(w.sample)
	}
}

func (w *ProxyWatch) evaluate(log *slog.Logger) {
	shares, forwarded, most := map[netip.Addr]int{}, 0, 0
	for _, seen := range w.sample {
		shares[seen.address]++
		most = max(most, shares[seen.address])
		if seen.forwarded {
			forwarded++
		}
	}
	switch {
	case forwarded >= nearlyAll:
		w.warn(untrustedHeader, log)
	case most >= nearlyAll:
		w.warn(sharedAddress, log)
	default:
		w.warning = ""
	}
}

func (w *ProxyWatch) warn(warning string, log *slog.Logger) {
	w.warning, w.seen = warning, time.Now()
	if w.seen.Sub(w.logged) >= warningTTL {
		w.logged = w.seen
		log.Warn(warning)
	}
}

// Warning says what seems wrong, with no address in it, or is empty.
func (w *ProxyWatch) Warning() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.seen) >= warningTTL {
		return ""
	}
	return w.warning
}
