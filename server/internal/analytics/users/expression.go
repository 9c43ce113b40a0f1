package users

import (
	"cmp"
	"context"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

const (
	maxParts = 256
	// An expression holds one bitmap for each level while it is worked out.
	maxDepth = 16
	// maxDaysRead is more than one event can have since 1970.
	maxDaysRead = 50_000
)

// Expression is a Term, or else one of And, Or and Not. Not is among all the site's users.
type Expression struct {
	Term
	And []Expression `json:"and"`
	Or  []Expression `json:"or"`
	Not *Expression  `json:"not"`
}

// Select returns the users that an expression stands for.
func (a *Activity) Select(ctx context.Context, site *sites.Site, where Expression) (*bitmap.Bitmap, error) {
	s := selection{Activity: a, site: site}
	if err := s.check(ctx, where, 1); err != nil {
		return nil, err
	}
	return s.evaluate(ctx, where)
}

// selection serves one expression.
type selection struct {
	*Activity
	site        *sites.Site
	parts, days int
}

func (e Expression) term() Term {
	e.Event = cmp.Or(e.Event, DefaultEvent)
	return e.Term
}

func (s *selection) check(ctx context.Context, e Expression, depth int) error {
	s.parts++
	if s.parts > maxParts || depth > maxDepth {
		return fault.New(wire.CodeTooLarge, "an expression may have at most %d parts, nested %d deep", maxParts, maxDepth)
	}
	var operands []Expression
	switch bare := e.Term == (Term{}); {
	case e.And == nil && e.Or == nil && e.Not == nil:
		h, err := s.historyOf(ctx, s.site, e.term().Event, e.Dates)
		s.days += len(h.days(e.Dates))
		if s.days > maxDaysRead {
			return fault.New(wire.CodeTooLarge, "an expression may read at most %d days in all", maxDaysRead)
		}
		return err
	case bare && e.Or == nil && e.Not == nil:
		operands = e.And
	case bare && e.And == nil && e.Not == nil:
		operands = e.Or
	case bare && e.And == nil && e.Or == nil:
		operands = []Expression{*e.Not}
	}
	if len(operands) == 0 {
		return fault.New(wire.CodeMalformed, `each part of an expression must be an event with its dates, or just one of "and", "or" and "not", with something in it`)
	}
	for _, operand := range operands {
		if err := s.check(ctx, operand, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) evaluate(ctx context.Context, e Expression) (*bitmap.Bitmap, error) {
	switch {
	case e.And != nil:
		return s.fold(ctx, e.And, bitmap.And)
	case e.Or != nil:
		return s.fold(ctx, e.Or, bitmap.Or)
	case e.Not != nil:
		excluded, err := s.evaluate(ctx, *e.Not)
		if err != nil {
			return nil, err
		}
		users, err := s.Everyone(ctx, s.site)
		if err == nil {
			users.Remove(excluded)
		}
		return users, err
	}
	active, err := s.Active(ctx, s.site, e.term(), "")
	return active.Users, err
}

func (s *selection) fold(ctx context.Context, operands []Expression, combine func(a, b *bitmap.Bitmap) *bitmap.Bitmap) (*bitmap.Bitmap, error) {
	users, err := s.evaluate(ctx, operands[0])
	for i := 1; i < len(operands) && err == nil; i++ {
		var more *bitmap.Bitmap
		if more, err = s.evaluate(ctx, operands[i]); err == nil {
			users = combine(users, more)
		}
	}
	return users, err
}
