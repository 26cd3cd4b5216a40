package check

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/diag"
	"infersweep/internal/testenv"
)

var update = flag.Bool("update", false, "write docs/rules.md")

const referenceStart = `# Rules

Every rule of [` + "`infersweep check`" + `](checks.md), with an edit that breaks it and the finding that
follows. The edits are made to [one small tree](../internal/check/testdata/project.txtar).

<!-- Made from internal/check/testdata/rules by: go test ./internal/check -update -->
`

// Each rule has a fixture that breaks it, and its part of the reference is what that fixture gives.
func TestRuleReference(t *testing.T) {
	index, body := referenceStart, ""
	for _, group := range []struct {
		title    string
		rules    []Rule
		withBase bool
	}{
		{"The catalog", catalogRules(), false},
		{"A row and its recipe", recipeRules(), false},
		{"Fairness", fairnessRules(), false},
		{"The change", changeRules(), true},
	} {
		index += fmt.Sprintf("\n| %s | Severity | Finds |\n|---|---|---|\n", group.title)
		body += "\n## " + group.title + "\n"
		for _, rule := range group.rules {
			index += fmt.Sprintf("| [`%s`](#%[1]s) | %s | %s |\n", rule.Name, rule.Severity, rule.Summary)
			t.Run(rule.Name, func(t *testing.T) { body += describe(t, rule, group.withBase) })
		}
	}
	page := filepath.Join(testenv.Root(t), "docs", "rules.md")
	if *update {
		testenv.WriteFiles(t, filepath.Dir(page), project{"rules.md": index + body})
	}
	if written, _ := os.ReadFile(page); string(written) != index+body {
		t.Error("docs/rules.md is out of date; run go test ./internal/check -update and read the difference")
	}
}

func describe(t *testing.T, rule Rule, withBase bool) string {
	fixture, base := readArchive(t, "rules/"+rule.Name), readProject(t, "project")
	var edits []edit
	var diff strings.Builder
	for _, file := range fixture.Files {
		if name, isOld := strings.CutPrefix(file.Name, "base:"); isOld {
			base = base.with(t, hunk(name, string(file.Data)))
			continue
		}
		edits = append(edits, hunk(file.Name, string(file.Data)))
		fmt.Fprintf(&diff, "# %s\n%s", file.Name, file.Data)
	}
	head := base.with(t, edits...)
	if !withBase {
		base = nil
	}
	findings, text := check(t, base, head)
	i := slices.IndexFunc(findings, func(f diag.Finding) bool { return f.Rule == rule.Name })
	if i < 0 || findings[i].Severity != rule.Severity {
		t.Fatalf("the fixture gives no %s of its rule:\n%s", rule.Severity, text)
	}
	for _, other := range findings {
		if other.Rule != rule.Name && other.Severity != diag.Note {
			t.Errorf("the fixture also gives %s", other)
		}
	}
	return fmt.Sprintf("\n### %s\n\n%s. %s\n```diff\n%s```\n\n```text\n%s\n```\n",
		rule.Name, rule.Summary, fixture.Comment, &diff, strings.Split(text, "\n\n")[i])
}
