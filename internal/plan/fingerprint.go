package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// fingerprint sets each row's recipe-fingerprint: the hash of the row without
// its concurrency and name, together with its srt-recipe if it has one.
func (p *planner) fingerprint(rows []Row) {
	hashes := map[string]string{}
	for i := range rows {
		r := &rows[i]
		curve := p.curves.of(r)
		if r.SRTRecipe == "" && hashes[curve] != "" {
			r.Fingerprint = hashes[curve]
			continue
		}
		var subject any
		decoder := json.NewDecoder(strings.NewReader(curve))
		decoder.UseNumber()
		if err := decoder.Decode(&subject); err != nil {
			panic(err) // Curve wrote it
		}
		if r.SRTRecipe != "" {
			subject = p.withRecipe(r, subject)
		}
		r.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(canonical(nil, subject)))
		hashes[curve] = r.Fingerprint
	}
}

// withRecipe leaves out what differs between one recipe's concurrencies or clusters.
func (p *planner) withRecipe(r *Row, row any) any {
	var resolved []any
	for _, variant := range p.variants(r) {
		data := variant.Node.Value()
		for _, path := range []string{"name", "benchmark.concurrencies", "benchmark.env.CONC", "benchmark.env.CONC_LIST", "telemetry.dcgm_exporter.port"} {
			remove(data, path)
		}
		resolved = append(resolved, data)
	}
	if resolved == nil {
		return row
	}
	return map[string]any{"row": row, "recipe": resolved}
}

func remove(data any, path string) {
	fields, _ := data.(map[string]any)
	if key, rest, nested := strings.Cut(path, "."); nested {
		remove(fields[key], rest)
	} else {
		delete(fields, key)
	}
}

// canonical appends the bytes of Python's json.dumps with sorted keys and no
// spaces, which upstream hashes. Go's encoder escapes and rounds differently.
func canonical(out []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(out, "null"...)
	case string:
		return canonicalString(out, v)
	case float64:
		return append(out, canonicalFloat(v)...)
	case []any:
		out = append(out, '[')
		for _, item := range v {
			out = append(canonical(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case map[string]any:
		out = append(out, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			out = append(canonical(append(canonicalString(out, key), ':'), v[key]), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	default:
		return fmt.Append(out, v)
	}
}

func canonicalString(out []byte, text string) []byte {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, r := range text {
		switch short := strings.IndexRune(escaped, r); {
		case short >= 0:
			out = append(out, '\\', letters[short])
		case r >= ' ' && r <= '~':
			out = append(out, byte(r))
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}

func canonicalFloat(v float64) string {
	switch size := math.Abs(v); {
	case math.IsInf(v, 0) || math.IsNaN(v):
		return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(v))
	case size >= 1e16 || size > 0 && size < 1e-4:
		return strconv.FormatFloat(v, 'e', -1, 64)
	case v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', 1, 64)
	default:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
}
