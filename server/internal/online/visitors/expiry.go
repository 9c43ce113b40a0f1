package visitors

import (
	"container/list"
	"time"
)

// expiryQueue holds visitors until their deadlines. All stay equally long, so the oldest is due first.
type expiryQueue struct {
	order    list.List
	elements map[Visitor]*list.Element
}

type expiryEntry struct {
	visitor Visitor
	lease   *Lease
	until   time.Time
}

func (t *expiryQueue) add(visitor Visitor, lease *Lease, until time.Time) {
	t.elements[visitor] = t.order.PushBack(&expiryEntry{visitor, lease, until})
}

// remove returns the visitor's lease, or nil.
func (t *expiryQueue) remove(visitor Visitor) *Lease {
	element := t.elements[visitor]
	if element == nil {
		return nil
	}
	delete(t.elements, visitor)
	return t.order.Remove(element).(*expiryEntry).lease
}

func (t *expiryQueue) expire(now time.Time, end func(*Lease)) {
	for t.order.Len() > 0 {
		first := t.order.Front().Value.(*expiryEntry)
		if now.Before(first.until) {
			return
		}
		end(t.remove(first.visitor))
	}
}
