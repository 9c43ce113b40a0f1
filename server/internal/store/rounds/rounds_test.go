package rounds

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestCallersWhoArriveDuringARoundShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, release := Queue[string, int, int]{MaxItems: 4}, make(chan struct{})
		var ran [][]int
		negate := func(ctx context.Context, items []int) (results []int, err error) {
			<-release
			ran = append(ran, items)
			for _, item := range items {
				results = append(results, -item)
			}
			return results, ctx.Err()
		}
		ctx, cancel := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for _, items := range [][]int{{1}, {2}, {3, 4}, {5, 6}, nil, {7}} {
			callers.Go(func() {
				if items == nil {
					_ = q.Alone("site", func() error { ran = append(ran, nil); return nil })
				} else if results, err := q.Do(ctx, "site", items, negate); err != nil || len(results) != len(items) || results[0] != -items[0] {
					t.Errorf("%v got %v, %v", items, results, err)
				}
			})
			synctest.Wait()
		}
		cancel()
		if err := q.Alone("another site", func() error { return nil }); err != nil {
			t.Error(err)
		}
		close(release)
		callers.Wait()
		if !slices.EqualFunc(ran, [][]int{{1}, {2, 3, 4}, {5, 6}, nil, {7}}, slices.Equal) || len(q.last) > 0 {
			t.Errorf("the rounds were %v, and %d are left", ran, len(q.last))
		}
	})
}

func TestAPanicFailsItsRoundAndNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, release := Queue[string, int, int]{MaxItems: 2}, make(chan struct{})
		var callers sync.WaitGroup
		callers.Go(func() { _ = q.Alone("site", func() error { <-release; return nil }) })
		errs := make([]error, 3)
		for i := range errs {
			synctest.Wait()
			callers.Go(func() {
				defer func() { _ = recover() }()
				_, errs[i] = q.Do(t.Context(), "site", []int{i}, func(_ context.Context, items []int) ([]int, error) {
					if items[0] == 0 {
						panic("a bug")
					}
					return items, nil
				})
			})
		}
		synctest.Wait()
		close(release)
		callers.Wait()
		if !errors.Is(errs[1], errPanicked) || errs[2] != nil {
			t.Errorf("got %v", errs)
		}
	})
}
