package scrape

import (
	"cmp"
	"slices"
	"strings"

	"infersweep/internal/result"
)

// Readings are the series that were seen.
type Readings []*series

// figure is nil where the server does not give it.
type figure = *result.Figure

func (r Readings) keep(wanted func(*series) bool) Readings {
	return slices.DeleteFunc(slices.Clone(r), func(s *series) bool { return !wanted(s) })
}

// of keeps a metric, under the first of its names that was seen.
func (r Readings) of(names ...string) Readings {
	for _, name := range names {
		if found := r.keep(func(s *series) bool { return s.name == name }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (r Readings) where(label, value string) Readings {
	return r.keep(func(s *series) bool { return s.labels[label] == value })
}

// Has reports whether any metric's name begins with prefix.
func (r Readings) Has(prefix string) bool {
	return slices.ContainsFunc(r, func(s *series) bool { return strings.HasPrefix(s.name, prefix) })
}

func (r Readings) fold(step func(sofar float64, s *series) float64) figure {
	if len(r) == 0 {
		return nil
	}
	value := 0.0
	for _, s := range r {
		value = step(value, s)
	}
	return new(result.Figure(value))
}

// rise is a counter's increase over all its series. A histogram stands for its sum.
func (r Readings) rise(name string) figure {
	return r.of(name, name+"_sum").fold(func(sum float64, s *series) float64 { return sum + s.rise })
}

// riseBy is a counter's increase for each value of a label.
func (r Readings) riseBy(name, label string) map[string]result.Figure {
	rises := map[string]result.Figure{}
	for _, s := range r.of(name) {
		if value, ok := s.labels[label]; ok {
			rises[value] += result.Figure(s.rise)
		}
	}
	return rises
}

// peak is a gauge's highest value, over time and series.
func (r Readings) peak(names ...string) figure {
	return r.of(names...).fold(func(peak float64, s *series) float64 { return max(peak, s.peak) })
}

// total is the sum of each series' highest value.
func (r Readings) total(name string) figure {
	return r.of(name).fold(func(sum float64, s *series) float64 { return sum + s.peak })
}

// mean is that of a histogram's observations, or of a gauge over time and series.
func (r Readings) mean(name string) figure {
	gauge := r.of(name)
	return cmp.Or(ratio(r.rise(name+"_sum"), r.rise(name+"_count")),
		gauge.fold(func(mean float64, s *series) float64 { return mean + s.sum/float64(s.samples*len(gauge)) }))
}

func ratio(part, whole figure) figure {
	if part == nil || whole == nil || *whole <= 0 {
		return nil
	}
	return new(*part / *whole)
}

// plus adds the figures that are there.
func plus(a, b figure) figure {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

func minus(a, b figure) figure {
	if a == nil || b == nil {
		return nil
	}
	return new(*a - *b)
}

// share reads a gauge that some versions give in percent.
func share(f figure) figure {
	if f != nil && *f > 1.5 {
		return new(*f / 100)
	}
	return f
}
