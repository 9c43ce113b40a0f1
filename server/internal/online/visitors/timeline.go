package visitors

import (
	"container/list"
	"time"
)

// timeline holds visitors until their deadlines. All stay equally long, so the oldest is due first.
type timeline struct {
	order  list.List
	places map[Visitor]*list.Element
}

type stay struct {
	visitor Visitor
	lease   *Lease
	until   time.Time
}

func (t *timeline) add(visitor Visitor, lease *Lease, until time.Time) {
	t.places[visitor] = t.order.PushBack(&stay{visitor, lease, until})
}

// remove returns the visitor's lease, or nil.
func (t *timeline) remove(visitor Visitor) *Lease {
	place := t.places[visitor]
	if place == nil {
		return nil
	}
	delete(t.places, visitor)
	return t.order.Remove(place).(*stay).lease
}

func (t *timeline) expire(now time.Time, end func(*Lease)) {
	for t.order.Len() > 0 {
		first := t.order.Front().Value.(*stay)
		if now.Before(first.until) {
			return
		}
		end(t.remove(first.visitor))
	}
}
