package bench

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-analyze/charts"
)

// Chart draws the ratios as an SVG, with memory inverted so that a longer bar is always better.
func Chart(figures []Figure) ([]byte, error) {
	var labels []string
	var ratios []float64
	for _, f := range slices.Backward(figures) {
		if f.Ratio <= 0 {
			continue
		}
		ratio := f.Ratio
		if f.Unit == inBytes {
			ratio = 1 / ratio
		}
		labels, ratios = append(labels, f.What), append(ratios, ratio)
	}
	if len(ratios) == 0 {
		return nil, errors.New("none of these workloads has a ratio to draw")
	}
	// The ratios span orders of magnitude, so the bars are their logarithms.
	lowest := min(-1, math.Floor(math.Log10(slices.Min(ratios))))
	highest := math.Ceil(math.Log10(max(1, slices.Max(ratios))) + 0.3)
	lengths := make([]float64, len(ratios))
	for i, ratio := range ratios {
		lengths[i] = math.Log10(ratio) - lowest
	}
	asRatio := func(length float64) string { return times(math.Pow(10, length+lowest)) }

	chart := charts.NewBarChartOptionWithData([][]float64{lengths})
	chart.Horizontal = true
	chart.Title.Text = "Times faster or smaller than Redis; under 1×, Redis wins"
	chart.CategoryAxis.Labels, chart.CategoryAxis.LabelCount = labels, len(labels)
	chart.ValueAxis = []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(highest - lowest), LabelCount: int(highest-lowest) + 1,
		ValueFormatter: func(length float64) string { return fmt.Sprintf("%g×", math.Pow10(int(math.Round(length+lowest)))) },
	}}
	chart.SeriesList[0].Label = charts.SeriesLabel{Show: new(true), ValueFormatter: asRatio}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 1000, Height: 120 + 30*len(labels)})
	if err := painter.BarChart(chart); err != nil {
		return nil, err
	}
	// Labels are measured in Roboto, and overflow in a viewer that falls back on a wider font than Arial.
	svg, err := painter.Bytes()
	return bytes.ReplaceAll(svg, []byte("sans-serif"), []byte("Arial,Helvetica,sans-serif")), err
}
