package faults

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

// balancer gives each connection to the next server that takes it.
type balancer struct {
	url string

	mutex sync.Mutex
	open  []net.Conn
}

func startBalancer(t *testing.T, servers []*testbed.Server) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &balancer{url: "http://" + listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		b.cut()
	})
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, strings.TrimPrefix(server.URL, "http://"))
	}
	go func() {
		for turn := 0; ; turn++ {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(front, addresses, turn)
		}
	}()
	return b
}

func (b *balancer) forward(front net.Conn, addresses []string, turn int) {
	defer func() { _ = front.Close() }()
	b.mutex.Lock()
	b.open = append(b.open, front)
	b.mutex.Unlock()
	for i := range addresses {
		back, err := net.Dial("tcp", addresses[(turn+i)%len(addresses)])
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(back, front)
			_ = back.Close()
		}()
		_, _ = io.Copy(front, back)
		return
	}
}

// cut drops every connection, so that batches under way are sent again while a server still works on them.
func (b *balancer) cut() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, conn := range b.open {
		_ = conn.Close()
	}
	b.open = nil
}
