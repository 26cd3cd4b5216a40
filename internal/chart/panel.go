// Package chart shows curves: as SVG, and as a plot and tables for a terminal.
package chart

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

// Panel is the curves that share a chart: those of one model and sequence
// length, all simulated or all real. Its texts are printable.
type Panel struct {
	Title     string
	Subtitle  string // what its curves have in common
	Simulated bool
	Lines     []Line
	axes      curve.Axes
}

// Line is a curve as its panel shows it.
type Line struct {
	curve.Curve
	Name   string // the chip, and whatever else tells it from the panel's other lines
	colour int    // an index into palette
	shape  int    // an index into shapes
}

// Panels arranges curves that are in curve.Build's order.
func Panels(curves []curve.Curve) []Panel {
	colours := chipColours(curves)
	var panels []Panel
	for len(curves) > 0 {
		first := curves[0]
		n := slices.IndexFunc(curves, func(c curve.Curve) bool {
			return c.Model != first.Model || c.ISL != first.ISL || c.OSL != first.OSL || c.Simulated != first.Simulated
		})
		if n < 0 {
			n = len(curves)
		}
		panels, curves = append(panels, newPanel(curves[:n], colours)), curves[n:]
	}
	return panels
}

func newPanel(curves []curve.Curve, colours map[string]int) Panel {
	first := curves[0]
	p := Panel{
		Title:     Printable(fmt.Sprintf("%s · %d tokens in, %d out", first.Model, first.ISL, first.OSL)),
		Simulated: first.Simulated, axes: first.Axes,
	}
	if first.Agentic() {
		p.Title = Printable(first.Model + " · agent traces")
	}
	shared := traits(first.Series)
	for _, c := range curves {
		own := traits(c.Series)
		shared = slices.DeleteFunc(shared, func(t string) bool { return !slices.Contains(own, t) })
	}
	p.Subtitle = Printable(strings.Join(shared, " · "))
	sameColour := map[int]int{}
	for _, c := range curves {
		own := slices.DeleteFunc(traits(c.Series), func(t string) bool { return slices.Contains(shared, t) })
		name := Printable(strings.Join(append([]string{c.Hardware}, own...), " "))
		colour := colours[chipOf(c.Hardware)]
		p.Lines = append(p.Lines, Line{Curve: c, Name: name, colour: colour, shape: sameColour[colour] % len(shapes)})
		sameColour[colour]++
	}
	return p
}

// traits are the words that describe a series, beyond its panel's title and its chip.
func traits(s result.Series) []string {
	words := []string{s.Framework, s.Precision}
	if s.SpecDecoding != "none" {
		words = append(words, s.SpecDecoding)
	}
	if s.Cluster != "" {
		words = append(words, "on "+s.Cluster)
	}
	if s.Experiment != "" {
		words = append(words, "("+s.Experiment+")")
	}
	if s.Origin != result.Own {
		words = append(words, string(s.Origin))
	}
	return slices.DeleteFunc(words, func(w string) bool { return w == "" })
}

// extent returns the greatest X and Y of the panel's points.
func (p Panel) extent() (x, y float64) {
	for _, line := range p.Lines {
		for _, point := range line.Points {
			x, y = max(x, point.X+point.XError), max(y, point.Y+point.YError)
		}
	}
	return x, y
}

// caveats are a result's marks, less the one that its whole panel carries.
func caveats(r *result.Result) result.Marks {
	return slices.DeleteFunc(slices.Clone(r.Marks), func(m result.Mark) bool { return m.Kind == result.MarkSimulated })
}

// Printable replaces what could steer a terminal, reorder text or make XML
// ill-formed. Names come from servers and from other people's files.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
