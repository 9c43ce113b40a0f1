package pageviews

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/store"
)

// A list of names is a head in the record names/SITE/DIMENSION, and a record name/SITE/DIMENSION/NAME
// for each. That holds the version as a digit and then, for a merged page, the page that it went into.
const (
	namesVersion = 1
	listedMark   = "1"

	// headLife is how long a merge or a removal made through another server can go unseen.
	headLife = 2 * time.Second
	// maxCachedBytes holds about 80,000 usual paths.
	maxCachedBytes = 8 << 20
	cachedOverhead = 80
)

type list struct {
	site      string
	dimension Dimension
}

func (l list) headName() string { return "names/" + l.site + "/" + string(l.dimension) }
func (l list) prefix() string   { return "name/" + l.site + "/" + string(l.dimension) + "/" }

type head struct {
	Version int `json:"version"`
	// Count leaves out the merged names.
	Count int64 `json:"count"`
	// Revision rises when a name is merged or removed.
	Revision int64 `json:"revision"`
}

type cachedList struct {
	head    head
	expires time.Time
	// targets gives the name under which each listed one is counted.
	targets map[string]string
}

// names keeps the lists of all sites.
type names struct {
	store store.Store
	// editing spares this server's own edits from conflicting with each other.
	editing sync.Mutex

	mutex       sync.Mutex
	cache       map[list]*cachedList
	cachedBytes int
}

func newNames(records store.Store) *names {
	return &names{store: records, cache: map[list]*cachedList{}}
}

func (n *names) readHead(ctx context.Context, l list) (h head, stored []byte, err error) {
	if stored, err = n.store.Record(ctx, l.headName()); err != nil || stored == nil {
		return head{Version: namesVersion}, nil, err
	}
	if err := json.Unmarshal(stored, &h); err != nil || h.Version != namesVersion {
		return h, nil, fmt.Errorf("record %s is not of version %d", l.headName(), namesVersion)
	}
	return h, stored, nil
}

func (n *names) cached(ctx context.Context, l list) (*cachedList, error) {
	n.mutex.Lock()
	c := n.cache[l]
	fresh := c != nil && time.Now().Before(c.expires)
	n.mutex.Unlock()
	if fresh {
		return c, nil
	}
	h, _, err := n.readHead(ctx, l)
	if err != nil {
		return nil, err
	}
	return n.noteHead(l, h), nil
}

func (n *names) noteHead(l list, h head) *cachedList {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	c := n.cache[l]
	if c == nil || c.head.Revision < h.Revision {
		c = &cachedList{head: h, targets: map[string]string{}}
		n.cache[l] = c
	}
	if c.head.Revision == h.Revision {
		c.head, c.expires = h, time.Now().Add(headLife)
	}
	return c
}

// resolve returns the name under which one is counted, or "" if it is not listed.
func (n *names) resolve(ctx context.Context, l list, name string) (target string, err error) {
	c, err := n.cached(ctx, l)
	if err != nil {
		return "", err
	}
	n.mutex.Lock()
	target = c.targets[name]
	n.mutex.Unlock()
	if target != "" {
		return target, nil
	}
	stored, err := n.store.Record(ctx, l.prefix()+name)
	if err != nil || stored == nil {
		return "", err
	}
	if name, target = strings.Clone(name), string(stored[len(listedMark):]); target == "" {
		target = name
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.cachedBytes += len(name) + len(stored) + cachedOverhead; n.cachedBytes > maxCachedBytes {
		n.cache, n.cachedBytes = map[list]*cachedList{}, 0
	}
	c.targets[name] = target
	return target, nil
}

// isFull may be out of date by headLife.
func (n *names) isFull(ctx context.Context, l list, limit int64) (bool, error) {
	c, err := n.cached(ctx, l)
	if err != nil {
		return false, err
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return c.head.Count >= limit, nil
}

// edit changes a list's head and some of its names at once. Plan may be called more than once.
func (n *names) edit(ctx context.Context, l list, plan func(*head) ([]store.Swap, error)) error {
	n.editing.Lock()
	defer n.editing.Unlock()
	for {
		h, old, err := n.readHead(ctx, l)
		if err != nil {
			return err
		}
		swaps, err := plan(&h)
		if err != nil {
			return err
		} else if len(swaps) == 0 {
			n.noteHead(l, h)
			return nil
		}
		next, _ := json.Marshal(h)
		receipts, err := n.store.Apply(ctx, store.Batch{Swaps: append(swaps, store.Swap{Name: l.headName(), Old: old, Value: next})})
		if err != nil {
			return err
		} else if receipts[0].Status == store.Applied {
			n.noteHead(l, h)
			return nil
		}
	}
}

// add lists as many of some distinct names as the limit has room for.
func (n *names) add(ctx context.Context, l list, limit int64, wanted []string) error {
	for some := range slices.Chunk(wanted, 1000) {
		if err := n.edit(ctx, l, func(h *head) (swaps []store.Swap, err error) {
			for i := 0; i < len(some) && h.Count < limit && err == nil; i++ {
				var stored []byte
				if stored, err = n.store.Record(ctx, l.prefix()+some[i]); stored == nil {
					swaps = append(swaps, store.Swap{Name: l.prefix() + some[i], Value: []byte(listedMark)})
					h.Count++
				}
			}
			return swaps, err
		}); err != nil {
			return err
		}
	}
	return nil
}

// each visits, in order, the listed names that start with prefix. Into is "" unless one was merged.
func (n *names) each(ctx context.Context, l list, prefix string, visit func(name, into string)) error {
	const page = 10_000
	skipped := len(l.prefix())
	for after := ""; ; {
		records, err := n.store.Records(ctx, l.prefix()+prefix, after, page)
		for _, record := range records {
			after = record.Name
			visit(record.Name[skipped:], string(record.Value[len(listedMark):]))
		}
		if err != nil || len(records) < page {
			return err
		}
	}
}

// all returns, in order, the listed names that start with prefix and are not merged into others.
// Other is among them where the prefix allows.
func (n *names) all(ctx context.Context, l list, prefix string) (found []string, err error) {
	err = n.each(ctx, l, prefix, func(name, into string) {
		if into == "" {
			found = append(found, name)
		}
	})
	if at, listed := slices.BinarySearch(found, Other); !listed && strings.HasPrefix(Other, prefix) {
		found = slices.Insert(found, at, Other)
	}
	return found, err
}

// drop unlists some distinct names, but none that is merged.
func (n *names) drop(ctx context.Context, l list, unwanted []string) error {
	for some := range slices.Chunk(unwanted, 1000) {
		if err := n.edit(ctx, l, func(h *head) (swaps []store.Swap, err error) {
			for i := 0; i < len(some) && err == nil; i++ {
				var stored []byte
				if stored, err = n.store.Record(ctx, l.prefix()+some[i]); string(stored) == listedMark {
					swaps = append(swaps, store.Swap{Name: l.prefix() + some[i], Old: stored})
					h.Count--
					h.Revision++
				}
			}
			return swaps, err
		}); err != nil {
			return err
		}
	}
	return nil
}
