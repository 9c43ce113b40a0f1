package access

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// maxHeaderKept is more than any real origin or host needs. A connection keeps both for its life.
const maxHeaderKept = 300

// Peer is what a request shows of its sender, apart from credentials.
type Peer struct {
	// Address is an IPv4 address or the start of an IPv6 /64, which one subscriber holds whole.
	Address netip.Addr
	Origin  string
	Host    string
}

// Proxies are the networks whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// PeerOf finds a request's sender: the nearest hop that is not a trusted proxy.
func (p Proxies) PeerOf(request *http.Request) Peer {
	address, ok := parseHop(request.RemoteAddr)
	if !ok {
		address = netip.IPv4Unspecified()
	}
	for hops := strings.Join(request.Header.Values("X-Forwarded-For"), ","); p.contain(address); {
		comma := strings.LastIndexByte(hops, ',')
		hop, ok := parseHop(strings.TrimSpace(hops[comma+1:]))
		if !ok {
			break
		}
		address, hops = hop, hops[:max(comma, 0)]
	}
	return Peer{Address: subscriberOf(address), Origin: keep(request.Header.Get("Origin")), Host: keep(request.Host)}
}

// PeerAt is the peer at the other end of a plain connection.
func PeerAt(remote net.Addr) Peer {
	address, _ := parseHop(remote.String())
	return Peer{Address: subscriberOf(address)}
}

func subscriberOf(address netip.Addr) netip.Addr {
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

func keep(header string) string {
	if len(header) > maxHeaderKept {
		return ""
	}
	return strings.Clone(header)
}

func (p Proxies) contain(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
}

func parseHop(hop string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(hop)
	if err != nil {
		var withPort netip.AddrPort
		withPort, err = netip.ParseAddrPort(hop)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone(""), err == nil
}
