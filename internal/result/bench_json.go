package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	benchExtraKey   = "infersweep"
	benchOutcomeKey = "benchmark_outcome"
	// plainGoodputKey is how sa-bench and newer upstream clients spell the goodput's key.
	plainGoodputKey = "request_goodput"
)

// Float keeps its decimal point in JSON when it is whole, so that Python reads a float.
type Float float64

// MarshalJSON implements json.Marshaler.
func (f Float) MarshalJSON() ([]byte, error) {
	data, err := json.Marshal(float64(f))
	if !bytes.ContainsAny(data, ".e") {
		data = append(data, ".0"...)
	}
	return data, err
}

// RequestRate is requests per second. Infinity, the closed loop, is "inf" in JSON.
type RequestRate float64

// MarshalJSON implements json.Marshaler.
func (r RequestRate) MarshalJSON() ([]byte, error) {
	if math.IsInf(float64(r), 1) {
		return []byte(`"inf"`), nil
	}
	return Float(r).MarshalJSON()
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *RequestRate) UnmarshalJSON(data []byte) error {
	rate, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err != nil {
		return fmt.Errorf(`request_rate is %s; want a number or "inf"`, data)
	}
	*r = RequestRate(rate)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (b Bench) MarshalJSON() ([]byte, error) {
	// Each part is an object, and the file is their members end to end.
	parts := []any{b.BenchSetup}
	for _, m := range b.Metadata {
		parts = append(parts, map[string]string{m.Key: m.Value})
	}
	parts = append(parts, b.BenchTraffic, b.BenchTotals)
	if b.PeakOutputThroughput != nil {
		parts = append(parts, map[string]*float64{plainGoodputKey: b.RequestGoodput})
	}
	for _, l := range b.Latency {
		for _, s := range l.Stats {
			parts = append(parts, map[string]Float{latencyKey(s.Name, l.Name): Float(s.MS)})
		}
		for _, name := range l.Zeros {
			parts = append(parts, map[string]Float{latencyKey(name, l.Name): 0})
		}
	}
	if b.Extra != nil {
		parts = append(parts, map[string]*BenchExtra{benchExtraKey: b.Extra})
	}
	if b.Outcome != nil {
		parts = append(parts, map[string]*BenchOutcome{benchOutcomeKey: b.Outcome})
	}
	members := make([][]byte, len(parts))
	for i, part := range parts {
		object, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		members[i] = object[1 : len(object)-1]
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bench) UnmarshalJSON(data []byte) error {
	var fixed struct {
		BenchSetup
		BenchTraffic
		BenchTotals
		PlainGoodput *float64      `json:"request_goodput"`
		Extra        *BenchExtra   `json:"infersweep"`
		Outcome      *BenchOutcome `json:"benchmark_outcome"`
	}
	if err := json.Unmarshal(data, &fixed); err != nil {
		return err
	}
	*b = Bench{BenchSetup: fixed.BenchSetup, BenchTraffic: fixed.BenchTraffic, BenchTotals: fixed.BenchTotals,
		Extra: fixed.Extra, Outcome: fixed.Outcome}
	if b.RequestGoodput == nil {
		b.RequestGoodput = fixed.PlainGoodput
	}
	return b.readOpenKeys(data)
}

// readOpenKeys reads, in order, the keys whose names vary: statistics and metadata.
func (b *Bench) readOpenKeys(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return errors.New("a load client's result must be a JSON object")
	}
	for dec.More() {
		token, err := dec.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return err
		}
		var text string
		if stat, metric, ok := splitLatencyKey(key); ok {
			var ms *float64
			if err := json.Unmarshal(value, &ms); err != nil {
				return fmt.Errorf("%s is %s; want a number", key, value)
			}
			if ms != nil {
				b.addStat(metric, LatencyStat{stat, *ms})
			}
		} else if value[0] == '"' && !IsBenchKey(key) && json.Unmarshal(value, &text) == nil {
			b.Metadata = append(b.Metadata, Metadatum{key, text})
		}
	}
	for i := range b.Latency {
		b.Latency[i].dropZeros()
	}
	return nil
}

func (b *Bench) addStat(metric string, stat LatencyStat) {
	i := slices.IndexFunc(b.Latency, func(l Latency) bool { return l.Name == metric })
	if i < 0 {
		i, b.Latency = len(b.Latency), append(b.Latency, Latency{Name: metric})
	}
	b.Latency[i].Stats = append(b.Latency[i].Stats, stat)
}

// dropZeros recognises a metric that had no samples.
func (l *Latency) dropZeros() {
	if slices.ContainsFunc(l.Stats, func(s LatencyStat) bool { return s.MS != 0 }) {
		return
	}
	for _, s := range l.Stats {
		l.Zeros = append(l.Zeros, s.Name)
	}
	l.Stats = nil
}

func latencyKey(stat, metric string) string { return stat + "_" + metric + "_ms" }

func splitLatencyKey(key string) (stat, metric string, ok bool) {
	words := strings.Split(key, "_")
	if len(words) != 3 || words[2] != "ms" || !slices.Contains(LatencyNames(), words[1]) {
		return "", "", false
	}
	return words[0], words[1], true
}

// IsBenchKey reports whether the result file uses key itself, so that metadata cannot.
func IsBenchKey(key string) bool {
	if _, _, ok := splitLatencyKey(key); ok || key == benchExtraKey || key == benchOutcomeKey || key == plainGoodputKey {
		return true
	}
	for _, part := range []any{BenchSetup{}, BenchTraffic{}, BenchTotals{}} {
		for field := range reflect.TypeOf(part).Fields() {
			// encoding/json matches keys in any case.
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); strings.EqualFold(name, key) {
				return true
			}
		}
	}
	return false
}
