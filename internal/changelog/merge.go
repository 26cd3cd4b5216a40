package changelog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

// RuleMerge is the rule of findings that stop a merge.
const RuleMerge = "changelog-merge"

// Merge carries what branch did to base over to main, whose bytes it keeps.
// Either new entries go to the end or links are corrected. With a pr above 0,
// the new entries' placeholders become that pull request's link.
func Merge(base, branch, main []byte, pr int) ([]byte, error) {
	if err := yamldoc.Editable(File, main).Err(); err != nil {
		return nil, err
	}
	base, branch = plainText(base), plainText(branch)
	if bytes.Equal(base, branch) {
		return main, nil
	}
	change, findings := compareLists(File, base, branch)
	if err := slices.Concat(findings, change.history(), errorsOf(change.CheckLinks(pr))).Err(); err != nil {
		return nil, err
	}
	if !change.CorrectsLinks() {
		return change.appendTo(base, branch, main, pr)
	}
	if len(change.Added) > 0 {
		return nil, refusal(change.Added[0].Pos(), "make them separate changes", "a change either adds entries or corrects links")
	}
	if alone, err := change.relink(base, branch); err != nil || !bytes.Equal(alone, branch) {
		return nil, cmp.Or(err, refusal(diag.Pos{File: File}, "", "a correction may change nothing but pr-link lines"))
	}
	return change.relink(main, branch)
}

func errorsOf(findings diag.List) diag.List {
	return slices.DeleteFunc(findings, func(f diag.Finding) bool { return f.Severity != diag.Error })
}

func refusal(pos diag.Pos, hint, format string, args ...any) error {
	return diag.List{{Pos: pos, Rule: RuleMerge, Severity: diag.Error, Message: fmt.Sprintf(format, args...), Hint: hint}}
}

func (c *Change) appendTo(base, branch, main []byte, pr int) ([]byte, error) {
	tail, extends := bytes.CutPrefix(branch, bytes.TrimRight(base, "\n"))
	if !extends || len(c.Added) == 0 {
		return nil, refusal(diag.Pos{File: File}, "restore them", "the branch changes lines other than by adding entries at the end")
	}
	gained, findings := compareLists(File, base, plainText(main))
	if len(gained.Added) == 0 && findings.Err() != nil {
		return nil, findings
	}
	// Comments above the first new entry go with it.
	above, _, _ := strings.Cut(string(tail), c.Added[0].Text)
	above = strings.TrimLeft(above, " \n")
	var blocks []string
	for _, e := range c.Added {
		if slices.ContainsFunc(gained.Added, e.sameApartFromLink) {
			continue
		}
		block, err := e.block(cmp.Or(repoIn(plainText(main)), c.Repo), pr)
		if err != nil {
			return nil, err
		}
		blocks, above = append(blocks, above+block), ""
	}
	if blocks == nil {
		return nil, refusal(c.Added[0].Pos(), "keep the main branch's file", "the main branch already has every new entry")
	}
	merged := appendBlocks(main, blocks)
	_, findings = compareLists(File, plainText(main), plainText(merged))
	return merged, findings.Err()
}

func (e *Entry) sameApartFromLink(other *Entry) bool {
	return e.Node.Without("pr-link").Equal(other.Node.Without("pr-link"))
}

// block is the entry's lines with its placeholder, if any, filled in.
func (e *Entry) block(repo Repo, pr int) (string, error) {
	if !strings.HasPrefix(e.Text, "- config-keys:") || strings.Contains(e.Text, "\t") {
		return "", refusal(e.Pos(), "", `an entry must start with "- config-keys:" at the left margin, and hold no tab`)
	}
	lines := strings.Split(strings.TrimSuffix(e.Text, "\n"), "\n")
	if placeholder, _ := repo.classify(e.PRLink); placeholder && pr > 0 {
		own, _ := splitLink(e.PRLink)
		at := e.At("pr-link").Line - e.Pos().Line
		if repo = cmp.Or(repo, own); repo == "" || at < 0 || at >= len(lines) {
			return "", refusal(e.At("pr-link"), "write the whole link", "cannot fill in this placeholder")
		}
		lines[at] = "  pr-link: " + repo.Link(pr)
	}
	return strings.Join(lines, "\n") + "\n", nil
}

// relink copies the lines that branch corrected into raw.
func (c *Change) relink(raw, branch []byte) ([]byte, error) {
	entries, findings, parsed := parseList(File, plainText(raw))
	if !parsed {
		return nil, findings
	}
	lines, corrected := strings.Split(string(raw), "\n"), strings.Split(string(branch), "\n")
	applied := false
	for _, fix := range c.edits {
		target, err := fix.targetIn(entries)
		if err != nil {
			return nil, refusal(fix.pos, "resolve it by hand", "the link of the entry for %s was corrected, but %v", fix.was.subject(), err)
		}
		if target == nil {
			continue
		}
		to, from := target.At("pr-link").Line-1, fix.now.At("pr-link").Line-1
		if to >= len(lines) || from >= len(corrected) || !strings.Contains(lines[to], "pr-link:") {
			return nil, refusal(fix.pos, "resolve it by hand", "the entry has no pr-link line of its own")
		}
		lines[to], applied = corrected[from]+lines[to][len(strings.TrimSuffix(lines[to], "\r")):], true
	}
	if !applied {
		return nil, refusal(c.edits[0].pos, "keep the main branch's file", "the main branch already has every correction")
	}
	return []byte(strings.Join(lines, "\n")), nil
}

// targetIn finds the entry that a correction applies to, or nil if it is already made.
func (fix edit) targetIn(entries []*Entry) (*Entry, error) {
	twins := slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return !e.sameApartFromLink(fix.was) })
	if len(twins) == 0 {
		return nil, errors.New("the main branch changed that entry")
	}
	distance := func(e *Entry) int { return max(e.Pos().Line-fix.was.Pos().Line, fix.was.Pos().Line-e.Pos().Line) }
	switch nearest := slices.MinFunc(twins, func(a, b *Entry) int { return distance(a) - distance(b) }); nearest.PRLink {
	case fix.was.PRLink:
		return nearest, nil
	case fix.now.PRLink:
		return nil, nil
	default:
		return nil, fmt.Errorf("the main branch links it to %s", nearest.PRLink)
	}
}

// OursIsMain tells which side of a conflict is the main branch, since git calls
// it "ours" in a rebase and "theirs" when it is merged into a pull request.
// trunks yields the file as the repository's likely main branches have it.
func OursIsMain(c tree.Conflict, trunks iter.Seq[[]byte], pr int) bool {
	ours, theirs := plainText(c.Ours), plainText(c.Theirs)
	for trunk := range trunks {
		trunk = plainText(trunk)
		follows := func(side []byte) bool { return bytes.HasPrefix(side, trunk) || bytes.HasPrefix(trunk, side) }
		if !bytes.Equal(trunk, plainText(c.Base)) && follows(ours) != follows(theirs) {
			return follows(ours)
		}
	}
	// Failing that, a pull request's entries give themselves away by their links.
	unmerged := func(side []byte) bool {
		change, _ := compareLists(File, plainText(c.Base), side)
		return change.CorrectsLinks() || slices.ContainsFunc(change.Added, func(e *Entry) bool {
			placeholder, number := change.Repo.classify(e.PRLink)
			return placeholder || pr > 0 && number == pr
		})
	}
	return unmerged(theirs) && !unmerged(ours)
}
