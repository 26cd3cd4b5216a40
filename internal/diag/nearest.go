package diag

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid name that was most likely meant, or "" if none is
// within half of name's length in edits. Letter case does not count.
func Nearest(name string, valid []string) string {
	name = strings.ToLower(name)
	best, limit := "", max(2, len(name)/2)+1
	for _, candidate := range valid {
		if gap := len(candidate) - len(name); gap >= limit || -gap >= limit {
			continue
		}
		if edits := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); edits < limit {
			best, limit = candidate, edits
		}
	}
	return best
}

// IsSlip reports whether name is too like meant to be another word: a long one
// that is a letter off, apart from letter case and _ for -.
func IsSlip(name, meant string) bool {
	const shortest = 6
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return len(meant) >= shortest && levenshtein.ComputeDistance(name, meant) <= 1
}

// Suggest is the hint for a name that is not among valid: the nearest one, or
// else the first few that would do.
func Suggest(name string, valid []string) string {
	const shown = 16
	switch near := Nearest(name, valid); {
	case near != "":
		return fmt.Sprintf("did you mean %q?", near)
	case len(valid) == 0:
		return ""
	case len(valid) > shown:
		return fmt.Sprintf("valid: %s and %d more", strings.Join(valid[:shown], ", "), len(valid)-shown)
	default:
		return "valid: " + strings.Join(valid, ", ")
	}
}
