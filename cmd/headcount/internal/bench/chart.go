package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-analyze/charts"
)

// Chart draws the ratios to Redis as an SVG, with memory inverted so that a longer bar is always better.
func Chart(figures []Figure) ([]byte, error) {
	var labels []string
	var ratios []float64
	for _, f := range slices.Backward(figures) {
		if f.Ratio <= 0 || f.Redis == 0 {
			continue
		}
		ratio := f.Ratio
		if f.Unit == inBytes {
			ratio = 1 / ratio
		}
		// Labels are measured in Roboto. The spaces leave room for a viewer's wider font.
		labels, ratios = append(labels, f.What+strings.Repeat(" ", len(f.What)/3)), append(ratios, ratio)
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
	asRatio := func(length float64) string { return formatRatio(math.Pow(10, length+lowest)) }

	chart := charts.NewBarChartOptionWithData([][]float64{lengths})
	chart.Horizontal = true
	chart.Title.Text = "Times faster or smaller than Redis; under 1×, Redis wins"
	chart.CategoryAxis.Labels, chart.CategoryAxis.LabelCount = labels, len(labels)
	chart.ValueAxis = []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(highest - lowest), LabelCount: int(highest-lowest) + 1,
		ValueFormatter: func(length float64) string { return fmt.Sprintf("%g×", math.Pow10(int(math.Round(length+lowest)))) },
	}}
	chart.SeriesList[0].Label = charts.SeriesLabel{Show: new(true), ValueFormatter: asRatio}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 1100, Height: 120 + 30*len(labels)})
	if err := painter.BarChart(chart); err != nil {
		return nil, err
	}
	return painter.Bytes()
}
