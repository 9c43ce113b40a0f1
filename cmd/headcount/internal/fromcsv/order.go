package fromcsv

import (
	"cmp"
	"fmt"
)

type example struct {
	line int64
	cell string
	days dayByOrder
}

// orderEvidence is what a file's dates say about the order of their parts.
type orderEvidence struct {
	// against has, for each order, the first date that only other orders can read.
	against [len(orders)]*example
	// differing has, for each pair of orders, the first date that they read as two days.
	differing [len(orders)][len(orders)]*example
}

func (e *orderEvidence) note(line int64, cell string, days dayByOrder) {
	if days == unambiguous(days[0]) {
		return
	}
	seen := &example{line, cell, days}
	for i, day := range days {
		if day == "" {
			e.against[i] = cmp.Or(e.against[i], seen)
		}
		for j, other := range days {
			if day != other {
				e.differing[i][j] = cmp.Or(e.differing[i][j], seen)
			}
		}
	}
}

// chooseOrder returns an order that reads every date, unless another does too and gives other days.
func (e *orderEvidence) chooseOrder() (int, error) {
	chosen := -1
	for i, against := range e.against {
		switch {
		case against != nil:
		case chosen < 0:
			chosen = i
		case e.differing[chosen][i] != nil:
			w := e.differing[chosen][i]
			return 0, fmt.Errorf("line %d: %.40q could be %s or %s, and no other date settles it: add --date-order %s or --date-order %s",
				w.line, w.cell, w.days[chosen], w.days[i], orders[chosen], orders[i])
		}
	}
	if chosen < 0 {
		dmy, mdy := e.against[0], e.against[1]
		return 0, fmt.Errorf("no one order fits the dates: %.40q on line %d is not day first, and %.40q on line %d is not month first: "+
			"choose with --date-order, and the dates that do not fit are skipped", dmy.cell, dmy.line, mdy.cell, mdy.line)
	}
	return chosen, nil
}
