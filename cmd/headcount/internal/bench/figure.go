package bench

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	inBytes   = "bytes"
	inMillis  = "ms"
	perSecond = "per second"
	asCount   = "count"
)

// A Figure is one measurement. A field that does not apply is zero.
type Figure struct {
	Workload     string  `json:"workload"`
	What         string  `json:"what"`
	Unit         string  `json:"unit"`
	Headcount    float64 `json:"headcount"`
	Redis        float64 `json:"redis,omitzero"`
	Kvrocks      float64 `json:"kvrocks,omitzero"`
	Alone        float64 `json:"alone,omitzero"`
	Ratio        float64 `json:"ratio,omitzero"`
	HeadcountP99 float64 `json:"headcount_p99_ms,omitzero"`
	RedisP99     float64 `json:"redis_p99_ms,omitzero"`
	Target       *Target `json:"target,omitzero"`
	// Verdict is "met" or "missed". Only a run at full scale gets one.
	Verdict string `json:"verdict,omitzero"`
}

// A Target is one bound: on the ratio to the peer, or on Headcount's own figure.
type Target struct {
	MinRatio float64 `json:"min_ratio,omitzero"`
	MaxRatio float64 `json:"max_ratio,omitzero"`
	Max      float64 `json:"max,omitzero"`
}

func atLeast(ratio float64) *Target { return &Target{MinRatio: ratio} }
func atMost(ratio float64) *Target  { return &Target{MaxRatio: ratio} }
func within(limit float64) *Target  { return &Target{Max: limit} }

// peer is the figure of Redis, of Kvrocks, or of Headcount without the load beside it. No figure has two.
func (f Figure) peer() float64 { return f.Redis + f.Kvrocks + f.Alone }

func (t *trial) record(f Figure) {
	f.Workload = t.name
	if f.peer() > 0 {
		f.Ratio = f.Headcount / f.peer()
	}
	if f.Target != nil && t.Scale == 1 {
		f.Verdict = "missed"
		if _, met := f.checkTarget(); met {
			f.Verdict = "met"
		}
	}
	t.figures = append(t.figures, f)
}

func (f Figure) checkTarget() (target string, met bool) {
	switch goal := f.Target; {
	case goal == nil:
		return "", false
	case goal.MinRatio > 0:
		return fmt.Sprintf("≥ %g×", goal.MinRatio), f.Ratio >= goal.MinRatio
	case goal.MaxRatio > 0:
		return fmt.Sprintf("≤ %g×", goal.MaxRatio), f.peer() > 0 && f.Ratio <= goal.MaxRatio
	default:
		return "≤ " + formatQuantity(goal.Max, f.Unit), f.Headcount <= goal.Max
	}
}

// WriteTable prints figures as an aligned Markdown table.
func WriteTable(w io.Writer, figures []Figure) error {
	lines := []string{"Workload\tFigure\tHeadcount\tRedis\tRatio\tTarget\tVerdict", strings.Repeat("---\t", 6) + "---"}
	for _, f := range figures {
		var theirs, ratio string
		switch {
		case f.Redis != 0:
			theirs, ratio = withP99(formatQuantity(f.Redis, f.Unit), f.RedisP99), formatRatio(f.Ratio)
		case f.Kvrocks != 0:
			theirs, ratio = "Kvrocks: "+formatQuantity(f.Kvrocks, f.Unit), formatRatio(f.Ratio)
		case f.Alone != 0:
			theirs, ratio = "Headcount alone: "+formatQuantity(f.Alone, f.Unit), formatRatio(f.Ratio)
		}
		target, _ := f.checkTarget()
		ours := withP99(formatQuantity(f.Headcount, f.Unit), f.HeadcountP99)
		lines = append(lines, strings.Join([]string{f.Workload, f.What, ours, theirs, ratio, target, f.Verdict}, "\t"))
	}
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	for _, line := range lines {
		if _, err := fmt.Fprintf(table, "| %s\t|\n", strings.ReplaceAll(line, "\t", "\t| ")); err != nil {
			return err
		}
	}
	return table.Flush()
}

func formatQuantity(value float64, unit string) string {
	switch {
	case unit == perSecond:
		return formatCount(int(value+0.5)) + "/s"
	case unit == asCount:
		return formatCount(int(value))
	case unit == inMillis:
		return humanize.CommafWithDigits(value+0.005, 2) + " ms"
	case value < 1<<20:
		return formatCount(int(value)) + " B"
	default:
		return fmt.Sprintf("%.1f MiB", value/(1<<20))
	}
}

func withP99(text string, p99 float64) string {
	if p99 == 0 {
		return text
	}
	return text + ", p99 " + formatQuantity(p99, inMillis)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func formatCount[T int | uint64](n T) string { return humanize.Comma(int64(n)) }
