package reach

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"infersweep/internal/diag"
	"infersweep/internal/recipe"
	"infersweep/internal/shell"
	"infersweep/internal/yamldoc"
)

// RuleScriptSyntax is the rule of a Source's findings.
const RuleScriptSyntax = "script-syntax"

// Source is a script, or a Python file or a diff that a script names.
type Source struct {
	*shell.Script // empty for a diff, or if there are Findings

	Path     string // with links resolved
	Findings diag.List
	// Canonical is the text without what cannot matter: comments and spacing.
	Canonical func() string
	// Patches remembers the Script's, as many rows share a script.
	Patches func() []shell.Patch

	names []string // of the files that it mentions
	// link is set for a file that holds only a script's path, which is how git
	// checks out a symbolic link where it cannot make one, as on Windows.
	link string
}

func parseSource(name string, data []byte) (*Source, diag.List) {
	text := string(yamldoc.UnixText(data))
	s := &Source{Path: name, Script: new(shell.Script)}
	canonical := shell.Canonical
	switch path.Ext(name) {
	case ".patch", ".diff":
		canonical = func(text string) string { return text }
	case ".py":
		s.Script, canonical = shell.Embedded("python", text), shell.WithoutComments
	default:
		script, err := shell.Parse(text)
		if bad, ok := errors.AsType[*shell.SyntaxError](err); ok {
			s.fail(bad.Line, "the script does not parse: "+bad.Text)
		} else {
			s.Script = script
		}
	}
	if path.Ext(text) == ".sh" && !strings.ContainsAny(text, " \t\n$") {
		s.link = text
	}
	s.Canonical = sync.OnceValue(func() string { return canonical(text) })
	s.Patches = sync.OnceValue(s.Script.Patches)
	s.names = s.FileNames(".sh", ".py", ".patch", ".diff")
	return s, nil
}

func (s *Source) fail(line int, message string) {
	s.Findings = diag.List{{Pos: diag.Pos{File: s.Path, Line: line}, Rule: RuleScriptSyntax, Severity: diag.Error, Message: message}}
}

// source returns nil if there is no such file. One that is there but refused,
// such as a link out of the tree, is a Source with a finding.
func (ix *Index) source(name string) *Source {
	resolved, err := ix.Files.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
		return nil
	}
	s, findings := Parsed(ix.Files, cmp.Or(resolved, name), parseSource)
	if s == nil {
		s, _ = parseSource(name, nil)
		s.fail(0, findings[0].Message)
	}
	return s
}

// reached returns a script and then every file beside it that it names,
// directly or through another; or nothing if there is no such script.
func (ix *Index) reached(name string) []*Source {
	return remember(&ix.memo, name, func() (sources []*Source) {
		add := func(name string) {
			s := ix.source(name)
			if s != nil && s.link != "" {
				s = ix.source(path.Join(path.Dir(s.Path), s.link))
			}
			if s != nil && !slices.ContainsFunc(sources, func(seen *Source) bool { return seen.Path == s.Path }) {
				sources = append(sources, s)
			}
		}
		add(name)
		for i := 0; i < len(sources); i++ {
			for _, named := range sources[i].names {
				add(path.Join(path.Dir(sources[i].Path), named))
			}
		}
		return sources
	})
}

// addFirst adds the first of candidates that exists, with all that it names.
func (ix *Index) addFirst(row *Row, candidates []string) bool {
	for _, name := range candidates {
		if sources := ix.reached(name); sources != nil {
			for _, s := range sources {
				if !slices.Contains(row.Scripts, s) {
					row.Scripts = append(row.Scripts, s)
				}
			}
			return true
		}
	}
	return false
}

func (ix *Index) findScripts(row *Row) {
	for _, variant := range row.Variants() {
		if variant.SetupScript != "" { // most of them lie in srt-slurm
			ix.addFirst(row, recipe.SetupScriptCandidates(variant.SetupScript))
		}
	}
	if row.Recipe != nil {
		return
	}
	c := row.Config
	var skus []string
	for _, fleet := range c.Fleets {
		skus = append(skus, recipe.SKU(fleet))
	}
	if skus == nil { // the label itself is the best guess
		skus = []string{recipe.SKU(c.Runner)}
	}
	slices.Sort(skus)
	for _, sku := range slices.Compact(skus) {
		candidates := recipe.ScriptKey{
			ModelPrefix: c.ModelPrefix, Precision: c.Precision, Framework: c.Framework, SKU: sku,
			MTP: row.SpecDecoding == "mtp", Agentic: row.Block.Agentic(), Multinode: c.Multinode,
		}.Candidates()
		if !ix.addFirst(row, candidates) {
			row.MissingScripts = append(row.MissingScripts, candidates)
		}
	}
}
