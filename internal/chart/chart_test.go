package chart

import (
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"infersweep/internal/curve"
	"infersweep/internal/result"
)

func point(hardware string, conc int, x, y float64, marks ...result.MarkKind) result.Result {
	r := result.Result{
		Labels: result.Labels{
			ModelPrefix: "wren", Hardware: hardware, Framework: "vllm", Precision: "fp8", ISL: 1024, OSL: 128,
			Conc: conc, Topology: result.Topology{Prefill: result.Role{TP: 2, GPUs: 2}},
		},
		Status: result.OK, Origin: result.Own, Run: "r1",
		Metrics: result.Metrics{result.MedianIntvty: x, result.TputPerGPU: y, result.MedianTTFT: 0.25},
	}
	for _, kind := range marks {
		r.Marks = append(r.Marks, result.Mark{Kind: kind, Reason: "because"})
	}
	return r
}

func curves(results ...result.Result) []curve.Curve { return curve.Build(results, curve.DefaultAxes()) }

func text(t *testing.T, cs []curve.Curve) string {
	var out strings.Builder
	if err := WriteText(&out, cs); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// parseSVG returns a chart's visible text, and how often each class is used.
func parseSVG(t *testing.T, cs []curve.Curve) (visible string, classes map[string]int) {
	t.Helper()
	var out strings.Builder
	if err := WriteSVG(&out, Panels(cs)...); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "NaN") || strings.Contains(out.String(), "ZgotmplZ") {
		t.Errorf("a value did not reach the SVG:\n%s", &out)
	}
	classes = map[string]int{}
	element := ""
	for decoder := xml.NewDecoder(strings.NewReader(out.String())); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return visible, classes
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, &out)
		}
		switch token := token.(type) {
		case xml.StartElement:
			element = token.Name.Local
			for _, attr := range token.Attr {
				if attr.Name.Local == "class" {
					for class := range strings.FieldsSeq(attr.Value) {
						classes[class]++
					}
				}
			}
		case xml.CharData:
			if element == "text" {
				visible += string(token)
			}
		}
	}
}

func TestTerminalView(t *testing.T) {
	got := text(t, curves(
		point("k1", 64, 20, 2900), point("k1", 16, 50, 2000, result.MarkClientLimited), point("k1", 8, 40, 1000), point("k1", 1, 120, 250),
	))
	const want = `wren · 1024 tokens in, 128 out · vllm · fp8

tokens/s/GPU (input + output tokens ÷ all GPUs)
  3,000 ┤         ●
        │          ⠑⠢⣀
        │             ⠑⠢⣀
        │                ⠑⠢⣀
        │                   ⠑⠢⣀
  2,000 ┤                      ⠑●
        │
        │
        │
        │
  1,000 ┤                  ○
        │
        │
        │
        │                                                      ●
      0 ┤
        └┬────────┬────────┬────────┬────────┬────────┬────────┬────────┬
         0       20       40       60       80      100      120      140
                         tokens/s/user (1 ÷ median time per output token)

● k1
    topology  GPUs  conc  tokens/s/user  tokens/s/GPU  TTFT ms  E2E s  marks
  ● TP2          2     1          120.0         250.0    250.0      -
  ● TP2          2    16           50.0         2,000    250.0      -  client-limited
  ○ TP2          2     8           40.0         1,000    250.0      -
  ● TP2          2    64           20.0         2,900    250.0      -
  From run r1.
  Gap from 50.0 to 120.0 tokens/s/user, between TP2 c16 and TP2 c1.
  TP2 c16, client-limited: because.

Solid marks and capitals are on the frontier. TTFT and E2E are medians.
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestChartShowsItsCaveats(t *testing.T) {
	plain := curves(point("k1", 1, 30, 10), point("k1", 2, 20, 20))
	marked := curves(
		point("k1", 1, 130, 10, result.MarkSimulated, result.MarkPromptDrift),
		point("k1", 2, 20, 20, result.MarkSimulated, result.MarkClientLimited),
		point("k1", 4, 10, 10, result.MarkSimulated), point("k1", 8, 0, 10, result.MarkSimulated))
	plainText, plainClasses := parseSVG(t, plain)
	markedText, markedClasses := parseSVG(t, marked)
	for _, word := range []string{"SIMULATED", "client-limited", "prompt-drift", "gap", "dominated", "left out: 1"} {
		if !strings.Contains(markedText, word) || strings.Contains(plainText, word) {
			t.Errorf("%q belongs on the marked chart only", word)
		}
	}
	// Each is drawn once in the plot and once in the key.
	for class, want := range map[string]int{"ring": 4, "gap": 2, "faint": 2} {
		if markedClasses[class] != want || plainClasses[class] != 0 {
			t.Errorf("class %s is used %d and %d times", class, markedClasses[class], plainClasses[class])
		}
	}
	if n := len(Panels(append(plain, marked...))); n != 2 {
		t.Errorf("real and simulated curves fill %d panels", n)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "</text><b>&\"\x1b[2J\x00\r\n\u009b\u202e\xff"
	r := point(name, 1, 30, 10, name)
	r.ModelPrefix, r.Framework, r.Cluster, r.Image, r.Marks[0].Reason = name, name, name, name, name
	if visible, _ := parseSVG(t, curves(r)); !strings.Contains(visible, `</text><b>&"`) {
		t.Errorf("the name is lost: %s", visible)
	}
	if got := text(t, curves(r)); strings.ContainsAny(got, "\x1b\x00\r\u009b\u202e") || !utf8.ValidString(got) {
		t.Errorf("%q", got)
	}
}

func TestAnyRangeFits(t *testing.T) {
	for _, most := range []float64{0, 1e-7, 0.3, 1, 49, 50, 980.4, 1000, 123456, 1e12} {
		cs := curves(point("k1", 1, most, most/3), point("k1", 2, most/3, most))
		parseSVG(t, cs)
		if drawn := strings.Count(text(t, cs), "●"); most > 0 && drawn != 5 { // plot, heading and table
			t.Errorf("%g: %d glyphs", most, drawn)
		}
	}
}

func TestLabelsCoverNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var results []result.Result
	for i := range 36 {
		x := 10 + 100*random.Float64()
		results = append(results, point([]string{"k1", "k2", "k3"}[i%3], 1<<(i%12), x, (9+random.Float64())*1000/x))
	}
	d := layOut(Panels(curves(results...))[0], 0)
	var boxes []box
	for _, m := range d.Markers {
		boxes = append(boxes, around(m.place, 4))
	}
	for _, c := range slices.Concat(d.Names, d.Labels) {
		half := textWidth(c.Text, labelSize) / 2
		b := box{c.X - half, c.Y - 8, c.X + half, c.Y + 2}
		if slices.ContainsFunc(boxes, b.meets) || !d.Plot.holds(b) {
			t.Errorf("%q at %v covers something", c.Text, c.place)
		}
		boxes = append(boxes, b)
	}
	if len(d.Labels) < 10 {
		t.Errorf("only %d labels", len(d.Labels))
	}
}

func TestChipsKeepDistinctColours(t *testing.T) {
	var results []result.Result
	for _, chip := range []string{"H200", "cluster:h200-nv", "mi355x", "kite-1", "kite-2", "lark", "tern", "swift"} {
		results = append(results, point(chip, 1, 1, 1))
	}
	colours := chipColours(curves(results...))
	if distinct := slices.Compact(slices.Sorted(maps.Values(colours))); len(colours) != 7 || len(distinct) != 7 {
		t.Errorf("colours %v", colours)
	}
	if alone := chipColours(curves(point("mi355x", 1, 1, 1))); alone["mi355x"] != colours["mi355x"] {
		t.Errorf("alone %v, in company %v", alone, colours)
	}
}
