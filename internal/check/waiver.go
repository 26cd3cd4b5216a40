package check

import (
	"slices"
	"strings"

	"infersweep/internal/reach"
	"infersweep/internal/shell"
)

// waiverStart opens a comment of the form "infersweep: allow RULE: REASON".
const waiverStart = "infersweep: allow "

// applyWaivers drops each finding that a comment on its line, or directly above
// it, allows. A waiver that does not count says why in the finding's hint.
func applyWaivers(files *reach.Files, findings []finding) (kept []finding) {
	fairness := fairnessRules()
	for _, f := range findings {
		reason, waived := waiverAt(files.Lines(f.File), max(f.Line, 1), f.Rule)
		switch {
		case !waived:
		case slices.ContainsFunc(fairness, func(r Rule) bool { return r.Name == f.Rule }):
			f.Hint = strings.TrimPrefix(f.Hint+"; a comment cannot waive a rule on fairness", "; ")
		case reason == "":
			f.Hint = "give the waiver a reason: # " + waiverStart + f.Rule + ": REASON"
		default:
			continue
		}
		kept = append(kept, f)
	}
	return kept
}

func waiverAt(lines []string, line int, rule string) (reason string, found bool) {
	for n := min(line, len(lines)); n > 0; n-- {
		comment, alone := shell.Comment(lines[n-1])
		if n < line && !alone {
			break
		}
		if _, waiver, ok := strings.Cut(comment, waiverStart); ok {
			if name, reason, _ := strings.Cut(waiver, ":"); strings.TrimSpace(name) == rule {
				return strings.TrimSpace(reason), true
			}
		}
	}
	return "", false
}
