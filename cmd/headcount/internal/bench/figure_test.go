package bench

import "testing"

func TestVerdicts(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		scale, ours, theirs float64
		target              *Target
		want                string
	}{
		{1, 90, 100, atLeast(0.9), "met"},
		{1, 89, 100, atLeast(0.9), "missed"},
		{1, 60, 100, atMost(0.6), "met"},
		{1, 61, 100, atMost(0.6), "missed"},
		{1, 61, 0, atMost(0.6), "missed"},
		{1, 8, 512, within(8), "met"},
		{1, 9, 512, within(8), "missed"},
		{1, 9, 512, nil, ""},
		{0.5, 1, 512, within(8), ""},
	} {
		run := trial{Options: Options{Scale: test.scale}}
		run.record(Figure{Headcount: test.ours, Redis: test.theirs, Target: test.target})
		if got := run.figures[0].Verdict; got != test.want {
			t.Errorf("%+v with %+v: got %q", test, test.target, got)
		}
	}
}
