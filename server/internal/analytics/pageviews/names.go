package pageviews

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headcount/headcount/server/internal/store"
)

const (
	// headTTL is how long a merge or a removal made through another server can go unseen.
	headTTL = 2 * time.Second
	// maxCachedBytes holds about 80,000 usual paths.
	maxCachedBytes = 8 << 20
	cachedOverhead = 80
)

type list struct {
	site      string
	dimension Dimension
}

func (l list) id() string { return l.site + "/" + string(l.dimension) }

// nameFormat has the digit 1 as its version.
var nameFormat = store.Text('1')

type head struct {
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
	records store.Records
	heads   store.Table[head]
	// editing spares this server's own edits from conflicting with each other.
	editing sync.Mutex

	mutex       sync.Mutex
	cache       map[list]*cachedList
	cachedBytes int
}

func newNames(records store.Records) *names {
	return &names{records: records, heads: store.NewTable(records, "names/", store.JSON[head](1)), cache: map[list]*cachedList{}}
}

// tableOf has a row for each of a list's names. It holds the page that the name was merged into, or "".
func (n *names) tableOf(l list) store.Table[string] {
	return store.NewTable(n.records, "name/"+l.id()+"/", nameFormat)
}

func (n *names) cached(ctx context.Context, l list) (*cachedList, error) {
	n.mutex.Lock()
	c := n.cache[l]
	fresh := c != nil && time.Now().Before(c.expires)
	n.mutex.Unlock()
	if fresh {
		return c, nil
	}
	row, err := n.heads.Get(ctx, l.id())
	if err != nil {
		return nil, err
	}
	return n.noteHead(l, row.Value), nil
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
		c.head, c.expires = h, time.Now().Add(headTTL)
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
	row, err := n.tableOf(l).Get(ctx, name)
	if err != nil || !row.Exists() {
		return "", err
	}
	name = strings.Clone(name)
	target = cmp.Or(row.Value, name)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.cachedBytes += len(name) + len(row.Value) + cachedOverhead
	if n.cachedBytes > maxCachedBytes {
		n.cache, n.cachedBytes = map[list]*cachedList{}, 0
	}
	c.targets[name] = target
	return target, nil
}

// isFull may be out of date by headTTL.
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
		row, err := n.heads.Get(ctx, l.id())
		if err != nil {
			return err
		}
		h := row.Value
		swaps, err := plan(&h)
		if err != nil {
			return err
		} else if len(swaps) == 0 {
			n.noteHead(l, h)
			return nil
		}
		swapped, err := n.records.Swap(ctx, append(swaps, n.heads.Replace(row, h))...)
		if err != nil {
			return err
		} else if swapped {
			n.noteHead(l, h)
			return nil
		}
	}
}

// add lists as many of some distinct names as the limit has room for.
func (n *names) add(ctx context.Context, l list, limit int64, wanted []string) error {
	return n.editEach(ctx, l, wanted, func(h *head, row store.Row[string]) []store.Swap {
		if row.Exists() || h.Count >= limit {
			return nil
		}
		h.Count++
		return []store.Swap{n.tableOf(l).Replace(row, "")}
	})
}

// each visits, in order, the listed names that start with prefix. Into is "" unless one was merged.
func (n *names) each(ctx context.Context, l list, prefix string, visit func(name, into string)) error {
	for row, err := range n.tableOf(l).Scan(ctx, prefix) {
		if err != nil {
			return err
		}
		visit(row.ID, row.Value)
	}
	return nil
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
	return n.editEach(ctx, l, unwanted, func(h *head, row store.Row[string]) []store.Swap {
		if !row.Exists() || row.Value != "" {
			return nil
		}
		h.Count--
		h.Revision++
		return []store.Swap{n.tableOf(l).Delete(row)}
	})
}

// editEach is edit for many names, a thousand at a time.
func (n *names) editEach(ctx context.Context, l list, all []string, plan func(*head, store.Row[string]) []store.Swap) error {
	for some := range slices.Chunk(all, 1000) {
		if err := n.edit(ctx, l, func(h *head) (swaps []store.Swap, err error) {
			rows, err := n.tableOf(l).GetAll(ctx, some)
			for _, row := range rows {
				swaps = append(swaps, plan(h, row)...)
			}
			return swaps, err
		}); err != nil {
			return err
		}
	}
	return nil
}
