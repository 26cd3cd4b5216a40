package changelog

import (
	"fmt"
	"slices"

	"infersweep/internal/diag"
)

// CheckHistory reports what the change did to old entries. White space alone
// is a warning, and a corrected link is in order.
func (c *Change) CheckHistory() diag.List { return c.history(respaced, blankLines) }

// CheckAdditive is CheckHistory for a planner, which minds only that no written
// line was lost, and not where new ones stand.
func (c *Change) CheckAdditive() diag.List { return c.history(inserted, blankLines) }

// CorrectsLinks reports whether the change corrects the link of an old entry.
func (c *Change) CorrectsLinks() bool {
	return slices.ContainsFunc(c.edits, func(e edit) bool { return e.kind == relinked })
}

func (c *Change) history(mild ...editKind) (findings diag.List) {
	for _, e := range c.edits {
		f := diag.Finding{Pos: e.pos, Rule: RuleHistory, Severity: diag.Error, Hint: "restore it, and say what is new in an entry at the end"}
		if slices.Contains(mild, e.kind) {
			f.Severity = diag.Warning
		}
		switch e.kind {
		case relinked:
			continue
		case inserted:
			f.Message, f.Hint = fmt.Sprintf("the new entry for %s stands before an old one", e.now.subject()), "move it to the end of the file"
		case respaced, blankLines:
			f.Message, f.Hint = fmt.Sprintf("white space changed at the old entry for %s", e.was.subject()), "restore it"
		default:
			verb := [...]string{removed: "removed", altered: "altered", moved: "moved"}[e.kind]
			f.Message = fmt.Sprintf("the old entry for %s was %s", e.was.subject(), verb)
		}
		findings = append(findings, f)
	}
	return findings
}

// subject names an entry in a message.
func (e *Entry) subject() string {
	keys := "no config"
	if len(e.ConfigKeys) > 0 {
		keys = e.ConfigKeys[0]
	}
	if len(e.ConfigKeys) > 1 {
		keys += fmt.Sprintf(" and %d more", len(e.ConfigKeys)-1)
	}
	return fmt.Sprintf("%s (%s)", keys, e.PRLink)
}
