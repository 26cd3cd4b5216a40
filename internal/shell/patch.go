package shell

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Patch is a place where a script alters the software installed in its image.
type Patch struct {
	Line int
	How  string // a phrase such as "runs git apply"
	Code string // the start of the command
}

// Patches returns those places, in the order of their lines.
func (s *Script) Patches() []Patch {
	var patches []Patch
	// Most scripts name no such place, and then no variable needs following.
	namesInstalled := isInstalled(s.source)
	for _, command := range s.Commands {
		how := cmp.Or(s.appliesDiff(command), s.installsEngine(command))
		if how == "" && namesInstalled {
			how = s.editsInstalled(command)
		}
		if how != "" {
			patches = append(patches, Patch{command.Line, how, excerpt(command.Args...)})
		}
	}
	for _, word := range s.Find("sitecustomize") {
		patches = append(patches, Patch{word.Line, "hooks into Python through sitecustomize", excerpt(word)})
	}
	slices.SortStableFunc(patches, func(a, b Patch) int { return a.Line - b.Line })
	return patches
}

func excerpt(words ...Word) string {
	var sources []string
	for _, word := range words {
		sources = append(sources, cmp.Or(word.source, word.Text))
	}
	line, _, _ := strings.Cut(strings.Join(sources, " "), "\n")
	return fmt.Sprintf("%.80s", line)
}

// spawnsDiff matches a call in Python such as run(["git", "apply", ...]) or system("patch -p1").
var spawnsDiff = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(run|call|output|Popen|system)\(\s*\[?\s*f?["'](git\b[^\n]*["' ]apply["' ]|patch["', ][^\n]*-p ?\d)`)
})

func (s *Script) appliesDiff(command Command) string {
	if args, ok := command.After("git"); ok {
		if verb := s.gitPatch(command.Dir, args); verb != "" {
			return "runs git " + verb
		}
	}
	if args, ok := command.After("patch"); ok && (command.Program() == "patch" || hasOption(args, 'p', "--strip")) {
		return "runs patch"
	}
	if slices.ContainsFunc(pythonProgram(command), func(w Word) bool { return spawnsDiff().MatchString(w.Text) }) {
		return "applies a diff from Python"
	}
	return ""
}

// gitPatch returns git's subcommand if that applies a diff, or brings other
// code into an installed package's checkout.
func (s *Script) gitPatch(dir Word, args []Word) string {
	for ; len(args) > 1 && strings.HasPrefix(args[0].Text, "-"); args = args[1:] {
		switch args[0].Text {
		case "-C", "--work-tree":
			dir, args = args[1], args[1:]
		case "-c", "--git-dir":
			args = args[1:]
		}
	}
	if len(args) == 0 {
		return ""
	}
	switch verb := args[0].Text; verb {
	case "apply", "am":
		return verb
	case "checkout", "switch", "cherry-pick", "revert", "merge", "pull":
		if s.Mentions(dir, isInstalled) {
			return verb
		}
	}
	return ""
}

// hasOption finds an option by its long name, or by its letter, which may follow others as in -ri.
func hasOption(args []Word, letter rune, long string) bool {
	return slices.ContainsFunc(args, func(w Word) bool {
		letters, isOption := strings.CutPrefix(w.Text, "-")
		if end := strings.IndexFunc(letters, func(r rune) bool { return !unicode.IsLetter(r) }); end >= 0 {
			letters = letters[:end]
		}
		return strings.HasPrefix(w.Text, long) || isOption && len(letters) <= 4 && strings.ContainsRune(letters, letter)
	})
}
