package changelog

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"infersweep/internal/diag"
)

// Placeholder stands for the link until a pull request has its number.
const Placeholder = "XXX"

// Repo is the address of the repository whose pull requests entries link to.
// It is empty while no entry has named one.
type Repo string

const upstream Repo = "https://github.com/SemiAnalysisAI/InferenceX"

var linkForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(https?://[^\s"']+)/pull/([1-9]\d*|XXX)$`)
})

// splitLink parts a link into its repository and its number or placeholder.
func splitLink(link string) (repo Repo, number string) {
	if parts := linkForm().FindStringSubmatch(link); parts != nil {
		return Repo(parts[1]), parts[2]
	}
	return "", ""
}

// repoIn is the repository that most of the list's latest links name. The
// latest, since repositories get renamed; most, since one link may be wrong.
func repoIn(text []byte) (repo Repo) {
	const sample = 9
	votes := map[Repo]int{}
	for range sample {
		at := bytes.LastIndex(text, []byte("pr-link:"))
		if at < 0 {
			break
		}
		line, _, _ := bytes.Cut(text[at+len("pr-link:"):], []byte("\n"))
		if words := bytes.Fields(line); len(words) > 0 {
			named, _ := splitLink(string(bytes.Trim(words[0], `"'`)))
			if votes[named]++; named != "" && (repo == "" || votes[named] > votes[repo]) {
				repo = named
			}
		}
		text = text[:at]
	}
	return repo
}

// Link is the address of a pull request. An empty Repo stands for InferenceX's.
func (r Repo) Link(pr int) string {
	if r == "" {
		r = upstream
	}
	return string(r) + "/pull/" + strconv.Itoa(pr)
}

// classify says whether link is a placeholder, and else which of the
// repository's pull requests it names; 0 is none.
func (r Repo) classify(link string) (placeholder bool, pr int) {
	repo, number := splitLink(link)
	if r != "" && repo != r {
		return link == Placeholder, 0
	}
	pr, _ = strconv.Atoi(number)
	return link == Placeholder || number == Placeholder, pr
}

// CheckLinks judges the links that the change adds or corrects. With a pr of
// 0, any pull request of the repository will do.
func (c *Change) CheckLinks(pr int) (findings diag.List) {
	want := strings.TrimSuffix(c.Repo.Link(pr), "/0")
	if pr == 0 {
		want += "/NUMBER"
	}
	if c.Repo == "" {
		want = strings.Replace(want, string(upstream), "https://HOST/OWNER/REPOSITORY", 1)
	}
	report := func(e *Entry, rule string, severity diag.Severity, hint, format string, args ...any) {
		findings = append(findings, diag.Finding{Pos: e.At("pr-link"), Rule: rule, Severity: severity, Message: fmt.Sprintf(format, args...), Hint: hint})
	}
	for _, e := range c.Added {
		switch placeholder, number := c.Repo.classify(e.PRLink); {
		case e.Pos().File != c.file:
			if number > 0 && pr > 0 && number != pr {
				report(e, RuleLink, diag.Error, fmt.Sprintf("rename it to %d.yaml", pr), "%s is not named for this pull request", path.Base(e.Pos().File))
			}
		case !e.Has("pr-link"):
		case placeholder:
			report(e, RulePlaceholder, diag.Warning, "write "+want, "pr-link is still the placeholder %s", e.PRLink)
		case number == 0 || pr > 0 && number != pr:
			report(e, RuleLink, diag.Error, "write "+want+", or XXX until the number is known", "pr-link %q does not name this pull request", e.PRLink)
		}
	}
	for _, edit := range c.edits {
		if edit.kind != relinked {
			continue
		}
		if _, number := c.Repo.classify(edit.now.PRLink); number == 0 {
			report(edit.now, RuleLink, diag.Error, "write "+c.Repo.Link(123)+" with the right number", "the corrected pr-link %q names no pull request", edit.now.PRLink)
		}
	}
	return findings
}
