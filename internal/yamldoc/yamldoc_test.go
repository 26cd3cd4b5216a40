package yamldoc

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"infersweep/internal/diag"
)

func parse(t *testing.T, text string) *Node {
	t.Helper()
	n, findings := Parse("f.yaml", []byte(text), diag.Error)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return n
}

func TestScalarsFollowYAML11(t *testing.T) {
	for text, want := range map[string]any{
		"2_063_837": 2063837, "010": 8, "1:30": 90, "-1:30": -90, "0x1F": 31, "0b11": 3, "0": 0, "+7": 7,
		"1.0e+3": 1000.0, "0.80": 0.8, ".5": 0.5, "-.inf": math.Inf(-1), "1:30.5": 90.5, "!!float 2": 2.0,
		"09": "09", "0o10": "0o10", "1e3": "1e3", "1.0e3": "1.0e3", "1.2.1": "1.2.1", "04:00:00": "04:00:00",
		"y": "y", "none": "none", "'8'": "8", "!!str 8": "8", "a.yaml:override_x": "a.yaml:override_x",
		"on": true, "Yes": true, "OFF": false, "oN": "oN", "~": nil, "": nil,
	} {
		if got := parse(t, "v: "+text).Get("v").Value(); got != want {
			t.Errorf("%s reads as %#v, want %#v", text, got, want)
		}
	}
	if kind := parse(t, "2026-08-22").Kind; kind != Date {
		t.Errorf("a date has kind %d", kind)
	}
}

func TestMergesLoseToOwnKeysAndToEarlierMaps(t *testing.T) {
	got := parse(t, "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").Get("c")
	if !got.Equal(parse(t, "{x: 3, y: 1, z: 2}")) || !slices.Equal(got.Keys(), []string{"y", "z", "x"}) {
		t.Errorf("got %v in order %v", got.Value(), got.Keys())
	}
}

func TestRepeatedKeyNamesBothLines(t *testing.T) {
	for _, between := range []int{1, 100} {
		text := []byte("a: 1\n")
		for i := range between {
			text = fmt.Appendf(text, "k%d: 0\n", i)
		}
		n, findings := Parse("f.yaml", append(text, "a: 2\n"...), diag.Warning)
		want := fmt.Sprintf(`f.yaml:%d: warning: key "a" on line %[1]d repeats line 1`, between+2)
		if n.Get("a").Value() != 2 || len(findings) != 1 || !strings.HasPrefix(findings.Error(), want) {
			t.Errorf("a = %v, findings: %v", n.Get("a").Value(), findings)
		}
	}
}

func TestFilesSavedOnWindowsReadTheSame(t *testing.T) {
	const clean = "# note\na: é\nb: |\n  x\n  y\n"
	crlf := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(crlf)))
	for _, text := range []string{crlf, string(wide)} {
		if got := parse(t, text); !reflect.DeepEqual(got, parse(t, clean)) {
			t.Errorf("%q reads as %v", text, got.Value())
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x]\n")
	for i := 1; i < 80; i++ {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		string(bomb):                    "aliases expand",
		"a: &a [*a]":                    "inside its own anchor",
		"a: 1\nb: [1\nc: 2":             "f.yaml:3:",
		"a:\n\tb: 1":                    "not tabs",
		"a: 1\n---\nb: 2":               "f.yaml:2: error: a second document",
		"a: 1\nb: caf\xe9 x\n":          "f.yaml:2:",
		"a:\u00a01\nb: 2":               "line 1 has a no-break space",
		"```yaml\na: 1":                 "Markdown fence",
		"a: {{x}}":                      "a key cannot be a map",
		"a: !secret x":                  "!secret",
		"a: {<<: 1}":                    "<< merges a map",
		"a: 1\n<<<<<<< HEAD\nb: 2\n":    "line 2 starts an unresolved merge conflict",
		strings.Repeat("[", 100_000):    "depth",
		strings.Repeat("#", MaxBytes+9): "larger than 16 MiB",
	} {
		n, findings := Read(fstest.MapFS{"f.yaml": {Data: []byte(text)}}, "f.yaml", diag.Error)
		if n != nil || !strings.Contains(findings.Error(), want) || findings[0].Rule != RuleSyntax {
			t.Errorf("%.30q: want %q, got %v", text, want, findings)
		}
	}
}

type sizes struct {
	TP int `yaml:"tp,required,min=1"`
	PP int `yaml:"pp,default=1"`
}

type sample struct {
	Source
	Sizes sizes           `yaml:",inline"`
	Name  string          `yaml:"name,nonempty"`
	Mode  string          `yaml:"mode,enum=fast|slow,default=slow"`
	Conc  []int           `yaml:"conc,min=1"`
	Share *float64        `yaml:"share"`
	On    bool            `yaml:"on,notnull"`
	Env   Ordered[Scalar] `yaml:"env"`
	Curve map[int]float64 `yaml:"curve"`
	Raw   *Node           `yaml:"raw"`
}

func TestDecode(t *testing.T) {
	var got sample
	findings := Decode(parse(t, "tp: 8\npp:\nconc: [1, 2]\nshare: 1\nenv: {B: 1.10, A: on}\ncurve: {3: 2.5}\nraw:\n"), &got)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	b, _ := got.Env.Get("B")
	if got.Sizes != (sizes{8, 1}) || got.Mode != "slow" || !slices.Equal(got.Conc, []int{1, 2}) || *got.Share != 1 ||
		b != "1.10" || got.Env.Keys()[0] != "B" || got.Curve[3] != 2.5 || got.Raw == nil {
		t.Errorf("got %+v", got)
	}
	if got.At("env", "A").Column != 16 || got.At("name").Line != 1 || got.Has("pp") || !got.Has("tp") {
		t.Errorf("wrong positions or presence: %v", got.At("env", "A"))
	}
}

func TestDecodeReportsEveryFault(t *testing.T) {
	got := Decode(parse(t, "Tp: 8\npp: '2'\nname: 1.0\nmode: fsat\nconc: [0, 2.0]\non:\n"), &sample{})
	got.Sort()
	want := `f.yaml:1: error: unknown field "Tp"; did you mean "tp"? [schema]
f.yaml:2: error: pp must be an integer, found the text "2"; remove the quotes [schema]
f.yaml:3: error: name must be text, found the number 1.0; put quotes around it [schema]
f.yaml:4: error: mode must be one of fast, slow, found the text "fsat"; did you mean "fast"? [schema]
f.yaml:5: error: each item of conc must be at least 1, found the number 0 [schema]
f.yaml:5: error: each item of conc must be an integer, found the number 2.0 [schema]
f.yaml:6: error: on has no value [schema]`
	if got.Error() != want {
		t.Errorf("got:\n%v", got)
	}
	if got := Decode(parse(t, "name: ''"), &sample{}).Error(); !strings.Contains(got, "name is empty") || !strings.Contains(got, `"tp" is missing`) {
		t.Errorf("got:\n%v", got)
	}
}

func TestRestGathersUnknownKeys(t *testing.T) {
	var got struct {
		Name string         `yaml:"name"`
		Rest Ordered[*Node] `yaml:",rest"`
	}
	if findings := Decode(parse(t, "z: 1\nname: n\na: 2"), &got); findings != nil || !slices.Equal(got.Rest.Keys(), []string{"z", "a"}) {
		t.Errorf("rest %v, findings %v", got.Rest.Keys(), findings)
	}
}
