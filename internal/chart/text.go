package chart

import (
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"infersweep/internal/curve"
)

// The plot's size in characters. With its labels it fits 80 columns.
const (
	plotColumns = 64
	plotRows    = 16
)

// Each line has a solid glyph for its frontier and a hollow one for its other points.
var (
	solidGlyphs  = []rune("●■▲◆▼ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	hollowGlyphs = []rune("○□△◇▽abcdefghijklmnopqrstuvwxyz")
)

func glyph(line int, frontier bool) rune {
	if frontier {
		return solidGlyphs[line%len(solidGlyphs)]
	}
	return hollowGlyphs[line%len(hollowGlyphs)]
}

// WriteText writes each panel as a plot, and under it a table for each curve.
func WriteText(w io.Writer, curves []curve.Curve) error {
	var out strings.Builder
	for i, p := range Panels(curves) {
		if i > 0 {
			out.WriteString("\n")
		}
		out.WriteString(strings.TrimSuffix(p.Title+" · "+p.Subtitle, " · "))
		if p.Simulated {
			out.WriteString(" · SIMULATED")
		}
		out.WriteString("\n\n")
		p.writePlot(&out)
		for n, line := range p.Lines {
			fmt.Fprintf(&out, "\n%c %s\n", glyph(n, true), line.Name)
			writeTable(&out, n, line.Table())
		}
	}
	if len(curves) > 0 {
		out.WriteString("\nSolid marks and capitals are on the frontier. TTFT and E2E are medians.\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func writeTable(out *strings.Builder, line int, t Table) {
	widths := make([]int, len(t.Columns))
	heads := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		heads[i], widths[i] = column.Name, len(column.Name)
		for _, row := range t.Rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row.Cells[i]))
		}
	}
	write := func(lead rune, cells []string) {
		text := fmt.Appendf(nil, "  %c", lead)
		for i, cell := range cells {
			if t.Columns[i].Numeric {
				text = fmt.Appendf(text, " %*s ", widths[i], cell)
			} else {
				text = fmt.Appendf(text, " %-*s ", widths[i], cell)
			}
		}
		fmt.Fprintln(out, strings.TrimRight(string(text), " "))
	}
	if len(t.Rows) > 0 {
		write(' ', heads)
	}
	for _, row := range t.Rows {
		write(glyph(line, row.Frontier), row.Cells)
	}
	for _, note := range t.Notes {
		fmt.Fprintln(out, "  "+note)
	}
}

// canvas is a grid of characters. Lines are drawn in Braille, which has 2 × 4
// dots in each. Row 0 is at the bottom.
type canvas [plotRows + 1][plotColumns + 1]rune

const brailleBlank = '⠀'

// brailleDots holds the dots' bits, by row from the bottom and by column.
var brailleDots = [4][2]rune{{0x40, 0x80}, {0x04, 0x20}, {0x02, 0x10}, {0x01, 0x08}}

// draw joins two places, given in characters.
func (c *canvas) draw(from, to place) {
	dots := math.Ceil(max(2*math.Abs(to.X-from.X), 4*math.Abs(to.Y-from.Y), 1))
	for i := 0.0; i <= dots; i++ {
		at := from.towards(to, i/dots)
		x, y := int(2*(at.X+0.5)), int(4*(at.Y+0.5))
		c[y/4][x/2] |= brailleBlank | brailleDots[y%4][x%2]
	}
}

func (p Panel) writePlot(out *strings.Builder) {
	mostX, mostY := p.extent()
	if mostX == 0 {
		return
	}
	xs, ys := newScale(mostX, 7), newScale(mostY, 5)
	// Whole characters between ticks, so that each label stands where its value is.
	perX, perY := plotColumns/xs.steps, plotRows/ys.steps
	columns, rows := perX*xs.steps, perY*ys.steps
	grid := p.paint(func(point curve.Point) place {
		return place{xs.share(point.X) * float64(columns), ys.share(point.Y) * float64(rows)}
	})
	const margin = 8
	fmt.Fprintf(out, "%s (%s)\n", p.axes.Y.Unit, p.axes.Y.Formula)
	for y := rows; y >= 0; y-- {
		label, edge := "", "│"
		if y%perY == 0 {
			label, edge = ys.label(y/perY), "┤"
		}
		cells := strings.ReplaceAll(strings.TrimRight(string(grid[y][:]), "\x00"), "\x00", " ")
		fmt.Fprintf(out, "%*s %s%s\n", margin-1, label, edge, cells)
	}
	fmt.Fprintf(out, "%*s└┬%s\n%*s0", margin, "", strings.Repeat(strings.Repeat("─", perX-1)+"┬", xs.steps), margin+1, "")
	for i := 1; i <= xs.steps; i++ {
		fmt.Fprintf(out, "%*s", perX, xs.label(i))
	}
	fmt.Fprintf(out, "\n%*s\n", margin+2+columns, fmt.Sprintf("%s (%s)", p.axes.X.Unit, p.axes.X.Formula))
}

// paint draws the frontiers, broken at their gaps, and the points over them.
func (p Panel) paint(at func(curve.Point) place) *canvas {
	grid := new(canvas)
	for _, line := range p.Lines {
		frontier := line.Frontier()
		for i := 1; i < len(frontier); i++ {
			if !line.IsGap(frontier[i-1], frontier[i]) {
				grid.draw(at(frontier[i-1]), at(frontier[i]))
			}
		}
	}
	for _, frontier := range []bool{false, true} {
		for n, line := range p.Lines {
			for _, point := range line.Points {
				if spot := at(point); point.Frontier == frontier {
					grid[int(spot.Y+0.5)][int(spot.X+0.5)] = glyph(n, frontier)
				}
			}
		}
	}
	return grid
}
