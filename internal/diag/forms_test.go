package diag

import (
	"encoding/json"
	"strings"
	"testing"
)

var awkward = List{
	{Pos: Pos{File: "a b,c:d.yaml", Line: 3}, Rule: "some-rule", Severity: Error, Message: "100% {0}\n::warning::\x1b[2J", Hint: "mend it"},
	{Pos: Pos{File: "whole.yaml"}, Rule: "other", Severity: Note, Message: "unused"},
}

func TestTextShowsTheLineAndTheFix(t *testing.T) {
	var out strings.Builder
	if err := awkward.WriteText(&out, func(p Pos) string { return map[int]string{3: "  tp: 8\r"}[p.Line] }); err != nil {
		t.Fatal(err)
	}
	want := "a b,c:d.yaml:3: error: 100% {0} ::warning:: [2J [some-rule]\n     3 | tp: 8\n   fix : mend it\n\nwhole.yaml: note: unused [other]\n\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
	if got := awkward.Summary(); got != "1 error, 0 warnings, 1 note" {
		t.Error(got)
	}
}

func TestAnnotationsKeepEachFindingOneCommand(t *testing.T) {
	var out strings.Builder
	if err := awkward.WriteGitHub(&out, "sub"); err != nil {
		t.Fatal(err)
	}
	want := "::error file=sub/a b%2Cc%3Ad.yaml,line=3,title=some-rule::100%25 {0}%0A::warning::\x1b[2J; mend it\n" +
		"::notice file=sub/whole.yaml,line=1,title=other::unused\n"
	if out.String() != want {
		t.Errorf("got\n%q\nwant\n%q", &out, want)
	}
}

func TestSARIF(t *testing.T) {
	data, err := json.Marshal(awkward.SARIF("1.0", ".", strings.ToUpper))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"uri":"./a%20b,c:d.yaml"`, `"startLine":1`, `"level":"note"`, `100% {{0}}`, `{"id":"other","shortDescription":{"text":"OTHER"}}`} {
		if !strings.Contains(string(data), want) {
			t.Errorf("lacks %s:\n%s", want, data)
		}
	}
}

func TestNoFindingsAreAnEmptyArray(t *testing.T) {
	if data, _ := json.Marshal(List(nil).Records()); string(data) != "[]" {
		t.Errorf("got %s", data)
	}
}
