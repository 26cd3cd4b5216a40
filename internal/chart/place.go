package chart

import (
	"math"
	"slices"
	"strings"
	"unicode"
)

// place is a position on a drawing.
type place struct{ X, Y float64 }

func (p place) towards(q place, share float64) place {
	return place{p.X + (q.X-p.X)*share, p.Y + (q.Y-p.Y)*share}
}

// box is an upright rectangle.
type box struct{ Left, Top, Right, Bottom float64 }

func around(p place, radius float64) box {
	return box{p.X - radius, p.Y - radius, p.X + radius, p.Y + radius}
}

func (b box) meets(o box) bool {
	return b.Left < o.Right && o.Left < b.Right && b.Top < o.Bottom && o.Top < b.Bottom
}

func (b box) holds(o box) bool {
	return b.Left <= o.Left && o.Right <= b.Right && b.Top <= o.Top && o.Bottom <= b.Bottom
}

// textWidth errs on the wide side, as the reader's font is unknown.
func textWidth(text string, size float64) float64 {
	ems := 0.0
	for _, r := range text {
		switch {
		case strings.ContainsRune(" .,:·iljtfr()", r):
			ems += 0.38
		case r >= '←' || strings.ContainsRune("mwMW@", r):
			ems++
		case unicode.IsUpper(r):
			ems += 0.72
		default:
			ems += 0.63
		}
	}
	return ems * size
}

// shorten cuts text to a width.
func shorten(text string, size, width float64) string {
	if textWidth(text, size) <= width {
		return text
	}
	used := size // the ellipsis
	for i, r := range text {
		if used += textWidth(string(r), size); used > width {
			return text[:i] + "…"
		}
	}
	return text
}

// room knows what is drawn in the plot area, and finds free spots for labels.
type room struct {
	bounds box
	taken  []box
}

func (r *room) take(b box) { r.taken = append(r.taken, b) }

func (r *room) takeSegment(from, to place) {
	const stride = 4
	steps := math.Ceil(math.Hypot(to.X-from.X, to.Y-from.Y) / stride)
	for i := 1.0; i < steps; i++ {
		r.take(around(from.towards(to, i/steps), 1.5))
	}
}

// claim takes a spot for text at a distance from p, and returns the middle of
// its baseline. It prefers the upper right, which a frontier leaves empty.
func (r *room) claim(text string, size float64, p place, distance float64) (place, bool) {
	halfW, halfH := textWidth(text, size)/2, size*0.55
	for _, way := range []place{{1, -1}, {1, 0}, {0, -1}, {-1, 1}, {-1, 0}, {0, 1}, {1, 1}, {-1, -1}} {
		x, y := p.X+way.X*(distance+halfW), p.Y+way.Y*(distance+halfH)
		if way.X != 0 && way.Y != 0 {
			x -= way.X * distance / 2 // clear above or below already
		}
		spot := box{x - halfW, y - halfH, x + halfW, y + halfH}
		if r.bounds.holds(spot) && !slices.ContainsFunc(r.taken, spot.meets) {
			r.take(spot)
			return place{x, y + size*0.35}, true
		}
	}
	return place{}, false
}
