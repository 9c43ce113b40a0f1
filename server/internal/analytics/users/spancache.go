package users

import (
	"sync"
	"time"
)

const (
	maxCachedSpans = 10_000
	// spanCacheTTL bounds the life of a span that was cached just as its event was deleted.
	spanCacheTTL = 2 * time.Second
)

// spanCache spares most check-ins a read of their event's span.
type spanCache struct {
	mutex   sync.Mutex
	spans   map[string]Span
	expires time.Time
}

func (c *spanCache) holds(name, day string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.spans[name].First <= day && day <= c.spans[name].Last && time.Now().Before(c.expires)
}

func (c *spanCache) put(name string, span Span) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if now := time.Now(); !now.Before(c.expires) || len(c.spans) >= maxCachedSpans {
		c.spans, c.expires = map[string]Span{}, now.Add(spanCacheTTL)
	}
	c.spans[name] = span
}

func (c *spanCache) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.expires = time.Time{}
}
