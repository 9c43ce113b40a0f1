package store

import "iter"

// Pages calls fetch with the name of the last item so far, until it fails or returns fewer than size items.
func Pages[T any](size int, fetch func(after string) ([]T, error), nameOf func(T) string) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		after := ""
		for {
			page, err := fetch(after)
			if !yield(page, err) || err != nil || len(page) < size {
				return
			}
			after = nameOf(page[len(page)-1])
		}
	}
}
