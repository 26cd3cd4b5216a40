// Package changelog reads, compares and extends the record of changes that
// must be measured again: one list in perf-changelog.yaml, or one file for each
// pull request in perf-changelog/.
package changelog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// The rules of this package's findings, beside yamldoc's.
const (
	RuleHistory     = "changelog-history-edited"
	RuleLink        = "changelog-pr-link"
	RulePlaceholder = "changelog-pr-link-placeholder"
	RuleUnknownKey  = "changelog-unknown-key"
)

// Entry is one change. Its JSON is that of a plan's changelog_metadata.
type Entry struct {
	yamldoc.Source
	Text string `json:"-"` // its lines, with LF endings and no blank line at the end

	ConfigKeys       []string `yaml:"config-keys,required,nonempty" json:"config-keys"`
	Description      []string `yaml:"description,required,nonempty" json:"description"`
	PRLink           string   `yaml:"pr-link" json:"pr-link"` // in a pull request's own file, made from its name
	EvalsOnly        bool     `yaml:"evals-only,notnull" json:"evals-only"`
	AllEvals         bool     `yaml:"all-evals,notnull" json:"all-evals"`
	AppendOnly       bool     `yaml:"append-only,notnull" json:"append-only"`
	NoEvals          bool     `yaml:"no-evals,notnull" json:"no-evals,omitzero"`
	EvalMinPrefillEP int      `yaml:"eval-min-prefill-ep,min=1" json:"eval-min-prefill-ep,omitzero"`
	ScenarioTypes    []string `yaml:"scenario-type,nonempty,enum=fixed-seq-len|agentic-coding|video-generation" json:"scenario-type,omitzero"`
	// Retired says that ConfigKeys are gone; RetiredKeys are gone beside live ConfigKeys.
	Retired     bool     `yaml:"retired,notnull" json:"retired,omitzero"`
	RetiredKeys []string `yaml:"retired-keys,nonempty" json:"retired-keys,omitzero"`

	faults diag.List
}

func decodeEntry(n *yamldoc.Node) *Entry {
	e := new(Entry)
	e.faults = yamldoc.Decode(n, e)
	e.Node = n
	shapesEvals := e.EvalsOnly || e.AllEvals || e.EvalMinPrefillEP > 0
	for _, key := range []string{"append-only", "no-evals"} {
		if on, _ := n.Get(key).Bool(); on && shapesEvals {
			e.fail(e.At(key), "%s runs no evals, so it excludes evals-only, all-evals and eval-min-prefill-ep", key)
		}
	}
	return e
}

func (e *Entry) fail(pos diag.Pos, format string, args ...any) {
	e.faults = append(e.faults, yamldoc.Invalid(pos, "", format, args...))
}

// Covers reports whether the entry applies to a scenario.
func (e *Entry) Covers(scenario string) bool {
	return e.ScenarioTypes == nil || slices.Contains(e.ScenarioTypes, scenario)
}

// Names reports whether one of the entry's config-keys matches key.
func (e *Entry) Names(key string) bool {
	return slices.ContainsFunc(e.ConfigKeys, func(pattern string) bool { return matcher(pattern)(key) })
}

// matcher matches keys against a pattern whose only wildcard is *.
func matcher(pattern string) func(string) bool {
	if !strings.Contains(pattern, "*") {
		return func(key string) bool { return key == pattern }
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))
	return regexp.MustCompile("^" + strings.ReplaceAll(quoted, `\*`, ".*") + "$").MatchString
}

// itemPos is the place of one item of a list of the entry.
func (e *Entry) itemPos(key string, i int) diag.Pos {
	if list := e.Node.Get(key); list != nil && i < len(list.Items) {
		return list.Items[i].Pos
	}
	return e.Pos()
}

// Configs resolves the entry's live keys, in order and each once. A key that
// matches no config, valid or broken, is a finding.
func (e *Entry) Configs(cat *catalog.Catalog) (configs []*catalog.Config, findings diag.List) {
	if e.Retired {
		return nil, nil
	}
	seen := map[string]bool{}
	for i, pattern := range e.ConfigKeys {
		matches := matcher(pattern)
		found := slices.ContainsFunc(cat.Broken, func(c *catalog.Config) bool { return matches(c.Key) })
		for _, config := range cat.Configs {
			if matches(config.Key) {
				if found = true; !seen[config.Key] {
					seen[config.Key], configs = true, append(configs, config)
				}
			}
		}
		if !found && (pattern != "" || e.faults == nil) {
			findings = append(findings, unknownKey(e.itemPos("config-keys", i), diag.Suggest(pattern, cat.Keys()), "no config matches %q", pattern))
		}
	}
	return configs, findings
}

// CheckRetired sees that the keys which the entry retires were in base and are not in head.
func (e *Entry) CheckRetired(base, head *catalog.Catalog) (findings diag.List) {
	field, keys := "retired-keys", e.RetiredKeys
	if e.Retired {
		field, keys = "config-keys", slices.Concat(e.ConfigKeys, keys)
	}
	for i, key := range keys {
		switch {
		case base.Config(key) == nil:
			findings = append(findings, unknownKey(e.itemPos(field, i), diag.Suggest(key, base.Keys()), "the retired config %q is not in the base", key))
		case head.Config(key) != nil:
			findings = append(findings, unknownKey(e.itemPos(field, i), "remove it from its master file", "the retired config %q is still there", key))
		}
	}
	return findings
}

func unknownKey(pos diag.Pos, hint, format string, args ...any) diag.Finding {
	return diag.Finding{Pos: pos, Rule: RuleUnknownKey, Severity: diag.Error, Message: fmt.Sprintf(format, args...), Hint: hint}
}
