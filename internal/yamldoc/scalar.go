package yamldoc

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// The forms of YAML 1.1's int, float and timestamp types.
var (
	intForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	})
	floatForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?` +
			`|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	})
	dateForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?` +
			`([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
	})
)

// KindOf returns the kind that text has when it is written without quotes.
func KindOf(text string) Kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return Null
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON",
		"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return Bool
	}
	switch {
	case strings.IndexByte("0123456789+-.", text[0]) < 0:
		return String
	case isDecimal(text) || intForm().MatchString(text):
		return Int
	case floatForm().MatchString(text):
		return Float
	case dateForm().MatchString(text):
		return Date
	}
	return String
}

// isDecimal spares nearly every number of a real file the regular expressions.
func isDecimal(text string) bool {
	return text == "0" || text[0] != '0' && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// Bool returns the value of a Bool.
func (n *Node) Bool() (value, ok bool) {
	if n == nil || n.Kind != Bool {
		return false, false
	}
	text := strings.ToLower(n.Text)
	return text == "true" || text == "yes" || text == "on", true
}

// Int returns the value of an Int that fits an int.
func (n *Node) Int() (int, bool) {
	if n == nil || n.Kind != Int {
		return 0, false
	}
	text := strings.ReplaceAll(n.Text, "_", "")
	if strings.Contains(text, ":") {
		value := base60(text)
		return int(value), math.Abs(value) < 1<<53
	}
	value, err := strconv.ParseInt(text, 0, 0)
	return int(value), err == nil
}

// Float returns the value of a Float or an Int.
func (n *Node) Float() (float64, bool) {
	if n == nil || n.Kind != Float {
		value, ok := n.Int()
		return float64(value), ok
	}
	text := strings.ToLower(strings.ReplaceAll(n.Text, "_", ""))
	if strings.Contains(text, ":") {
		return base60(text), true
	}
	if strings.Contains(text, "n") { // .inf and .nan
		text = strings.Replace(text, ".", "", 1)
	}
	value, _ := strconv.ParseFloat(text, 64) // out of range is infinite, as in Python
	return value, true
}

// base60 reads a number such as 1:30, which is 90.
func base60(text string) float64 {
	total := 0.0
	for part := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		digit, _ := strconv.ParseFloat(part, 64)
		total = total*60 + digit
	}
	if text[0] == '-' {
		return -total
	}
	return total
}
