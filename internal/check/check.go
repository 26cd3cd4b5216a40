// Package check holds the rules that a catalog's tree, and a change to it, must
// meet before GPU time is spent. It runs nothing from the tree.
package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"infersweep/internal/change"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
)

// Run returns the sorted findings of a tree. With a base it adds the rules on
// the change, whose pull request is pr if that is not 0, and leaves out the
// findings that the base has too, except those of configs that are about to run.
func Run(revisions *change.Revisions, pr int) diag.List {
	head := newScope(revisions.Head, revisions.Head.Configs)
	var found []finding
	if revisions.Base == nil {
		found = head.apply(treeRules())
	} else {
		head.proposal, head.other = newProposal(revisions, pr), revisions.Base.Files
		found = append(head.withoutOld(head.apply(treeRules())), head.apply(changeRules())...)
	}
	findings := combine(found)
	findings.Sort()
	return findings
}

// finding is a diag.Finding before the keys of its configs join its message.
type finding struct {
	diag.Finding
	key string // of the config that it is about, if any
}

// scope is what the rules look at.
type scope struct {
	*reach.Index
	configs []*reach.Config
	*proposal
	other  *reach.Files // the revision that this one is compared with, if any
	models func() *modelTable
	loaded func() []finding
}

func newScope(ix *reach.Index, configs []*reach.Config) *scope {
	s := &scope{Index: ix, configs: configs}
	s.models = sync.OnceValue(func() *modelTable { return readModels(ix.Files) })
	s.loaded = sync.OnceValue(s.loadFindings)
	return s
}

// pass is one rule at work.
type pass struct {
	*scope
	rule  Rule
	found []finding
}

func (s *scope) apply(rules []Rule) []finding {
	found := make([][]finding, len(rules))
	reach.Each(rules, func(i int, rule Rule) {
		p := &pass{scope: s, rule: rule}
		rule.run(p)
		found[i] = applyWaivers(s.Files, p.found)
	})
	return slices.DeleteFunc(slices.Concat(found...), func(f finding) bool { return isDeprecated(f.File) })
}

func isDeprecated(file string) bool { return strings.Contains("/"+file, "/deprecated/") }

// report adds a finding about the config key, which may be "". The message
// tells one fault from another across revisions, so line numbers go in the hint.
func (p *pass) report(key string, pos diag.Pos, hint, format string, args ...any) {
	p.adopt(key, diag.Finding{Pos: pos, Message: fmt.Sprintf(format, args...), Hint: hint})
}

// adopt makes another package's finding one of this rule.
func (p *pass) adopt(key string, f diag.Finding) {
	f.Rule, f.Severity = p.rule.Name, p.rule.Severity
	p.found = append(p.found, finding{f, key})
}

func eachConfig(rule func(*pass, *reach.Config)) func(*pass) {
	return func(p *pass) {
		for _, c := range p.configs {
			rule(p, c)
		}
	}
}

func eachRow(rule func(*pass, *reach.Row)) func(*pass) {
	return eachConfig(func(p *pass, c *reach.Config) {
		for _, row := range c.Rows {
			rule(p, row)
		}
	})
}

func eachVariant(rule func(*pass, *reach.Row, *reach.Variant)) func(*pass) {
	return eachRow(func(p *pass, row *reach.Row) {
		for _, variant := range row.Variants() {
			rule(p, row, variant)
		}
	})
}

// lineNumber matches the places that the readers' messages cite.
var lineNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(line |\.yaml:)\d+`) })

// withoutOld drops the findings that the base has too, unless their config is named.
func (s *scope) withoutOld(found []finding) []finding {
	type identity struct{ rule, file, key, message string }
	identify := func(f finding) identity {
		return identity{f.Rule, f.File, f.key, lineNumber().ReplaceAllString(f.Message, "")}
	}
	inDoubt := func(f finding) bool { return !s.named[f.key] }
	keys, rules := map[string]bool{}, map[string]bool{}
	for _, f := range found {
		if inDoubt(f) {
			keys[f.key], rules[f.Rule] = true, true
		}
	}
	configs := slices.DeleteFunc(slices.Clone(s.base.Configs), func(c *reach.Config) bool { return !keys[c.Key] })
	base := newScope(s.base, configs)
	base.other, base.proposal = s.Files, new(proposal) // the changelog's faults are new ones already
	old := map[identity]bool{}
	for _, f := range base.apply(slices.DeleteFunc(treeRules(), func(r Rule) bool { return !rules[r.Name] })) {
		old[identify(f)] = true
	}
	return slices.DeleteFunc(found, func(f finding) bool { return inDoubt(f) && old[identify(f)] })
}

// combine makes one finding of those that differ only in their config, as in a
// script that several configs share.
func combine(found []finding) (findings diag.List) {
	keys := map[diag.Finding][]string{}
	for _, f := range found {
		if keys[f.Finding] == nil {
			findings = append(findings, f.Finding)
		}
		if !slices.Contains(keys[f.Finding], f.key) {
			keys[f.Finding] = append(keys[f.Finding], f.key)
		}
	}
	for i, f := range findings {
		if names := strings.Join(keys[f], ", "); names != "" {
			findings[i].Message = names + ": " + f.Message
		}
	}
	return findings
}

// joinInts lists numbers for a message.
func joinInts(values []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
}
