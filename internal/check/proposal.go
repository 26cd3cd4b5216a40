package check

import (
	"slices"
	"strings"

	"infersweep/internal/change"
	"infersweep/internal/changelog"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
)

// proposal is a change under review.
type proposal struct {
	base     *reach.Index
	pr       int
	affected []*change.Config
	log      *changelog.Change
	// logFaults are those of the changelog as a whole and of its new entries.
	logFaults diag.List
	// named holds the keys of the configs that new entries name.
	named map[string]bool
}

func newProposal(r *change.Revisions, pr int) *proposal {
	p := &proposal{base: r.Base, pr: pr, affected: change.Compare(r.Base, r.Head), named: map[string]bool{}}
	p.log, p.logFaults = changelog.Compare(r.Base.Files, r.Head.Files, changelog.File)
	for _, entry := range p.log.Added {
		configs, _ := entry.Configs(r.Head.Catalog)
		for _, c := range configs {
			p.named[c.Key] = true
		}
		for _, c := range r.Head.Catalog.Broken {
			p.named[c.Key] = entry.Names(c.Key) || p.named[c.Key]
		}
	}
	return p
}

func (s *scope) changelogFindings() diag.List {
	if s.proposal != nil {
		return s.logFaults
	}
	_, findings := changelog.Read(s.Files)
	return findings
}

// unnamed returns the live configs that the change affects and no new entry
// names. It is empty if the project keeps no changelog, or that cannot be read.
func (s *scope) unnamed() []*change.Config {
	kept := changelog.IsKept(s.Files) || changelog.IsKept(s.base.Files)
	if !kept || s.log.Added == nil && s.logFaults.Err() != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.affected), func(c *change.Config) bool { return c.Head == nil || s.named[c.Key] })
}

// editedFiles leaves out the files that differ for a config only because its
// entry now points at them.
func (s *scope) editedFiles(c *change.Config) []change.File {
	return slices.DeleteFunc(slices.Clone(c.Files), func(f change.File) bool {
		was := s.base.Files.ID(f.Path)
		return c.EntryChanged && (was == "" || was == s.Files.ID(f.Path))
	})
}

// namedPaths holds the files that named configs reach.
func (s *scope) namedPaths() map[string]bool {
	paths := map[string]bool{}
	for _, c := range s.Configs {
		if s.named[c.Key] {
			for _, path := range c.Paths() {
				paths[path] = true
			}
		}
	}
	return paths
}

func (s *scope) firstChange(file change.File) diag.Pos {
	for _, setting := range file.Settings {
		if setting.Pos.File == file.Path {
			return setting.Pos
		}
	}
	before, after := s.base.Files.Lines(file.Path), s.Files.Lines(file.Path)
	same := 0
	for same < min(len(before), len(after)-1) && before[same] == after[same] {
		same++
	}
	return diag.Pos{File: file.Path, Line: same + 1}
}

func missingEntry(p *pass) {
	const hint = "name it in a new entry, with infersweep changelog add"
	shared := p.namedPaths()
	for _, c := range p.unnamed() {
		switch {
		case c.Status == change.Added:
			p.report(c.Key, c.Head.KeyPos, hint, "the config is new, but no new changelog entry names it")
		case c.EntryChanged:
			p.report(c.Key, c.Head.KeyPos, hint, "the config changed%s, but no new changelog entry names it", firstDifference(c))
		}
		for _, file := range p.editedFiles(c) {
			if !shared[file.Path] {
				p.report(c.Key, p.firstChange(file), hint, "this file changed for the config, but no new changelog entry names it")
			}
		}
	}
}

// firstDifference gives an example of what a change does, in brackets.
func firstDifference(c *change.Config) string {
	switch {
	case len(c.Points) == 0:
		return ""
	case c.Points[0].Fields != nil:
		return " (" + c.Points[0].Fields[0].String() + ")"
	default:
		return " (" + c.Points[0].String() + " is " + string(c.Points[0].Status) + ")"
	}
}

func sharedFileImpact(p *pass) {
	shared := p.namedPaths()
	var files []change.File
	others := map[string][]string{}
	for _, c := range p.unnamed() {
		for _, file := range p.editedFiles(c) {
			if shared[file.Path] && others[file.Path] == nil {
				files = append(files, file)
			}
			others[file.Path] = append(others[file.Path], c.Key+" (image "+c.Head.Image+")")
		}
	}
	for _, file := range files {
		p.report("", p.firstChange(file), "name them too, or keep the change from reaching them",
			"this file also changes for configs that no new changelog entry names: %s", strings.Join(others[file.Path], ", "))
	}
}
