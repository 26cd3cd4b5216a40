package search

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/result"
)

// Target is limits that must all hold.
type Target []Limit

// Limit is the worst value that a metric may have, in the metric's unit.
type Limit struct {
	Metric string  `json:"metric"`
	Bound  float64 `json:"bound"`
}

const speedUnit = "tokens/s/user"

// ParseTarget reads limits joined by "and" or commas, such as
// "50 tokens/s/user and p99 TTFT under 2 s" or "median_intvty>=50,p99_ttft<2s".
func ParseTarget(text string) (Target, error) {
	var target Target
	for _, clause := range regexp.MustCompile(`\band\b|[,;]\s*(?:and\b)?`).Split(strings.ToLower(text), -1) {
		limit, err := parseLimit(clause)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", strings.TrimSpace(clause), err)
		}
		target = append(target, limit)
	}
	return target, nil
}

// clause is the words of one limit, by their part in it.
type clause struct{ statistic, metric, direction, number, unit string }

func readClause(text string) (c clause, err error) {
	words := regexp.MustCompile(`p\d+(?:\.\d+)?|e2el?|\d*\.?\d+|[a-z/]+|[<>]=?|[^\s_]`)
	for _, word := range words.FindAllString(text, -1) {
		part, value := &c.number, word
		switch word {
		case "at", "of", "than", "per", "user":
			continue
		case "median", "p50":
			part, value = &c.statistic, "median"
		case "mean", "p90", "p99", "p99.9":
			part = &c.statistic
		case "ttft", "tpot", "itl", "e2el":
			part = &c.metric
		case "e2e", "latency":
			part, value = &c.metric, "e2el"
		case "intvty", "speed", speedUnit, "tok/s/user", "tokens/s", "tok/s":
			part, value = &c.metric, "intvty"
		case "<", "<=", "≤", "under", "below", "most", "less":
			part, value = &c.direction, "most"
		case ">", ">=", "≥", "over", "above", "least", "more":
			part, value = &c.direction, "least"
		case "s", "sec", "second", "seconds":
			part, value = &c.unit, "s"
		case "ms":
			part = &c.unit
		default:
			if _, err := strconv.ParseFloat(word, 64); err != nil || word[0] > '9' {
				return c, fmt.Errorf("%q is not understood; statistics are median, mean, p90, p99 and p99.9, of %s, TTFT, TPOT, ITL and E2EL", word, speedUnit)
			}
		}
		if *part != "" && *part != value {
			return c, fmt.Errorf(`it has both %s and %s; join limits with "and"`, *part, value)
		}
		*part = value
	}
	return c, nil
}

func parseLimit(text string) (Limit, error) {
	c, err := readClause(text)
	if err != nil {
		return Limit{}, err
	}
	limit := Limit{Metric: cmp.Or(c.statistic, "median") + "_" + c.metric}
	limit.Bound, _ = strconv.ParseFloat(c.number, 64) // 0 if there is none
	speed := c.metric == "intvty"
	switch {
	case c.metric == "" || limit.Bound <= 0:
		err = fmt.Errorf(`a limit needs a metric and a number above 0, as in "50 %s" or "p99 TTFT under 2 s"`, speedUnit)
	case speed && (c.direction == "most" || c.unit != ""):
		err = fmt.Errorf("a speed takes a lower limit, in %s", speedUnit)
	case !speed && (c.direction == "least" || c.unit == ""):
		err = fmt.Errorf("%s takes an upper limit, in s or ms", strings.ToUpper(c.metric))
	case c.unit == "ms":
		limit.Bound /= 1000
	}
	return limit, err
}

func (t Target) String() string {
	clauses := make([]string, len(t))
	for i, l := range t {
		statistic, name, _ := strings.Cut(l.Metric, "_")
		if clauses[i] = fmt.Sprintf("%s %s at most %g s", statistic, strings.ToUpper(name), l.Bound); name == "intvty" {
			clauses[i] = fmt.Sprintf("%s speed at least %g %s", statistic, l.Bound, speedUnit)
		}
	}
	return strings.Join(clauses, " and ")
}

// strain is how much of the limit a sample uses: up to 1, the limit holds.
// Either way round it is a time, and so close to linear in concurrency.
func (l Limit) strain(s Sample) float64 {
	value, measured := s.Metrics[l.Metric]
	if m, _ := result.Describe(l.Metric); !measured {
		return math.Inf(1)
	} else if m.HigherIsBetter {
		return l.Bound / value
	}
	return value / l.Bound
}

func (t Target) holds(s Sample) bool {
	return !slices.ContainsFunc(t, func(l Limit) bool { return l.strain(s) > 1 })
}
