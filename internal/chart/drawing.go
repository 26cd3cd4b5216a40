package chart

import (
	"fmt"
	"slices"
	"strings"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

// Sizes in the SVG's own units. Font sizes follow those of its style sheet.
const (
	drawingWidth = 960
	sideMargin   = 28
	plotLeft     = 120
	plotHeight   = 420
	rowHeight    = 22
	titleSize    = 21 // 19, widened for bold type
	legendSize   = 13
	nameSize     = 14.5 // 13, widened for bold type
	labelSize    = 10.5

	// Beyond this many frontier points, labels on them hide more than they tell.
	maxLabelledPoints = 40
)

// drawing is a panel laid out for the SVG template.
type drawing struct {
	Panel
	Top, Height float64
	Plot        box
	Axes        curve.Axes
	XTicks      []caption
	YTicks      []caption
	Legend, Key []entry
	Strokes     []stroke
	Markers     []marker
	Names       []caption // of lines
	Labels      []caption // of points

	xs, ys scale
	kinds  []result.MarkKind // of the caveats that occur; the n-th is drawn as the n-th shape
}

type caption struct {
	place
	Text   string
	Colour int
}

// entry is a sample with its meaning. Style is "line", "faint", "gap", "ring" or empty.
type entry struct {
	caption
	Style, Shape string
}

type stroke struct {
	From, To place
	Colour   int
	Gap      bool
}

type marker struct {
	place
	Colour   int
	Shape    string
	Frontier bool
	Rings    []string
	Hover    string
	Bars     string // the path of a repeated point's confidence intervals
}

func layOut(p Panel, top float64) *drawing {
	d := &drawing{Panel: p, Top: top, Axes: p.axes}
	const headWidth = drawingWidth - 2*sideMargin - 130 // leaves room for the badge
	d.Title, d.Subtitle = shorten(p.Title, titleSize, headWidth), shorten(p.Subtitle, legendSize, headWidth)
	for _, line := range p.Lines {
		d.Legend = append(d.Legend, entry{caption{Text: line.Name, Colour: line.colour}, "line", shapes[line.shape]})
	}
	plotTop := flow(d.Legend, 88) + 20
	d.Plot = box{plotLeft, plotTop, drawingWidth - sideMargin - 8, plotTop + plotHeight}
	d.addAxes()
	space := &room{bounds: d.Plot}
	d.addLines(space)
	d.addNames(space)
	d.addLabels(space)
	d.addKey()
	d.Height = flow(d.Key, d.Plot.Bottom+92) + 24
	return d
}

// flow sets entries in rows from a first baseline, and returns the last one.
func flow(entries []entry, y float64) float64 {
	const sample, spacing, right = 30, 14, drawingWidth - sideMargin
	x := float64(sideMargin)
	for i := range entries {
		e := &entries[i]
		e.Text = shorten(e.Text, legendSize, right-sideMargin-sample)
		width := sample + textWidth(e.Text, legendSize)
		if x+width > right {
			x, y = sideMargin, y+rowHeight
		}
		e.place = place{x, y}
		x += width + spacing
	}
	return y
}

func (d *drawing) at(x, y float64) place {
	return place{d.Plot.Left + d.xs.share(x)*(d.Plot.Right-d.Plot.Left), d.Plot.Bottom - d.ys.share(y)*plotHeight}
}

func (d *drawing) addAxes() {
	mostX, mostY := d.extent()
	d.xs, d.ys = newScale(mostX, 11), newScale(mostY, 8)
	for i := range d.xs.steps + 1 {
		d.XTicks = append(d.XTicks, caption{place: d.at(float64(i)*d.xs.step, 0), Text: d.xs.label(i)})
	}
	for i := range d.ys.steps + 1 {
		d.YTicks = append(d.YTicks, caption{place: d.at(0, float64(i)*d.ys.step), Text: d.ys.label(i)})
	}
}

func (d *drawing) addLines(space *room) {
	var faint, solid []marker
	for _, line := range d.Lines {
		frontier := line.Frontier()
		for i := 1; i < len(frontier); i++ {
			from, to := frontier[i-1], frontier[i]
			s := stroke{d.at(from.X, from.Y), d.at(to.X, to.Y), line.colour, line.IsGap(from, to)}
			d.Strokes = append(d.Strokes, s)
			space.takeSegment(s.From, s.To)
		}
		for _, p := range line.Points {
			m := d.marker(line, p)
			space.take(around(m.place, radius(p)))
			if p.Frontier {
				solid = append(solid, m)
			} else {
				faint = append(faint, m)
			}
		}
	}
	d.Markers = slices.Concat(faint, solid)
}

func radius(p curve.Point) float64 {
	if len(caveats(p.Result)) > 0 {
		return 10
	}
	return 5
}

func (d *drawing) marker(line Line, p curve.Point) marker {
	r := p.Result
	m := marker{place: d.at(p.X, p.Y), Colour: line.colour, Shape: shapes[line.shape], Frontier: p.Frontier}
	if p.Repeats > 1 {
		low, high := d.at(max(0, p.X-p.XError), max(0, p.Y-p.YError)), d.at(p.X+p.XError, p.Y+p.YError)
		m.Bars = fmt.Sprintf("M%.1f 0H%.1fM0 %.1fV%.1f", low.X-m.X, high.X-m.X, low.Y-m.Y, high.Y-m.Y)
	}
	hover := []string{
		line.Name,
		fmt.Sprintf("%s, concurrency %d", r.Topology, r.Conc),
		withError(p, p.X, p.XError) + " " + d.Axes.X.Unit,
		withError(p, p.Y, p.YError) + " " + d.Axes.Y.Unit,
	}
	for _, mark := range r.Marks {
		hover = append(hover, Printable(mark.String()))
	}
	m.Hover = strings.Join(hover, "\n")
	for _, mark := range caveats(r) {
		if !slices.Contains(d.kinds, mark.Kind) {
			d.kinds = append(d.kinds, mark.Kind)
		}
		m.Rings = append(m.Rings, shapes[slices.Index(d.kinds, mark.Kind)%len(shapes)])
	}
	return m
}

// addNames writes each line's name beside it, so that colour is not the only clue.
func (d *drawing) addNames(space *room) {
	for _, line := range d.Lines {
		for _, p := range line.Frontier() {
			if at, ok := space.claim(line.Name, nameSize, d.at(p.X, p.Y), radius(p)+3); ok {
				d.Names = append(d.Names, caption{at, line.Name, line.colour})
				break
			}
		}
	}
}

// addLabels names the frontier's points, where there is room.
func (d *drawing) addLabels(space *room) {
	count := 0
	for _, line := range d.Lines {
		count += len(line.Frontier())
	}
	if count > maxLabelledPoints {
		return
	}
	for _, line := range d.Lines {
		mixed := len(line.distinct(func(p curve.Point) string { return p.Result.Topology.String() })) > 1
		var last box
		for _, p := range line.Frontier() {
			spot := d.at(p.X, p.Y)
			if last.meets(around(spot, 3)) {
				continue // a second label on one dot would seem to name a neighbour
			}
			last = around(spot, 3)
			text := fmt.Sprintf("c%d", p.Result.Conc)
			if mixed {
				text = pointName(p.Result)
			}
			if at, ok := space.claim(text, labelSize, spot, radius(p)+1); ok {
				d.Labels = append(d.Labels, caption{at, text, line.colour})
			}
		}
	}
}

// addKey explains the signs that occur in the drawing.
func (d *drawing) addKey() {
	add := func(occurs bool, style, shape, text string) {
		if occurs {
			d.Key = append(d.Key, entry{caption{Text: text}, style, shape})
		}
	}
	add(true, "line", shapes[0], "frontier")
	add(slices.ContainsFunc(d.Markers, func(m marker) bool { return !m.Frontier }), "faint", shapes[0], "dominated")
	add(slices.ContainsFunc(d.Strokes, func(s stroke) bool { return s.Gap }), "gap", "", "gap: nothing measured")
	for i, kind := range d.kinds {
		add(true, "ring", shapes[i%len(shapes)], Printable(string(kind)))
	}
	add(len(d.Labels) > 0, "", "", "c = concurrency")
	omitted := 0
	for _, line := range d.Lines {
		omitted += len(line.Omitted)
	}
	add(omitted > 0, "", "", fmt.Sprintf("outdated or incomplete points left out: %d", omitted))
}
