package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"infersweep/internal/change"
	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/shell"
)

// leastTelling is the smallest number that is unlikely to be in a comment by chance.
const leastTelling = 16

func staleComment(p *pass) {
	for _, c := range p.affected {
		if c.Base == nil || c.Head == nil || len(c.Files) == 0 {
			continue
		}
		_, old := commentsOf(p.base.Files, c.Base)
		first, comments := commentsOf(p.Files, c.Head)
		for i, comment := range comments {
			if comment == "" || !slices.Contains(old, comment) {
				continue
			}
			// A sentence may wrap, so the setting's name counts on a neighbouring line too.
			nearby := strings.Join(comments[max(i-1, 0):min(i+2, len(comments))], " ")
			for _, file := range c.Files {
				if j := slices.IndexFunc(file.Settings, func(s change.Setting) bool { return isStale(comment, nearby, s) }); j >= 0 {
					s := file.Settings[j]
					p.report(c.Key, diag.Pos{File: c.Head.KeyPos.File, Line: first + i}, fmt.Sprintf("bring the comment into line with %s", s.Pos),
						"the comment says %s, but %s is now %s", *s.Before, s.Key(), *s.After)
				}
			}
		}
	}
}

// commentsOf returns the comment, or "", of each line from the comments directly
// above a config to its end, and the number of the first such line.
func commentsOf(files *reach.Files, c *reach.Config) (first int, comments []string) {
	lines := files.Lines(c.KeyPos.File)
	isComment := func(i int) bool { _, alone := shell.Comment(lines[i]); return alone }
	start := min(c.KeyPos.Line-1, len(lines))
	end := min(start+1, len(lines))
	for start > 0 && isComment(start-1) && lines[start-1][0] == '#' {
		start--
	}
	for next := end; next < len(lines); next++ {
		if line := lines[next]; strings.HasPrefix(line, " ") {
			end = next + 1
		} else if line != "" && !isComment(next) {
			break
		}
	}
	for _, line := range lines[start:end] {
		comment, _ := shell.Comment(line)
		comments = append(comments, comment)
	}
	return start + 1, comments
}

func isStale(comment, nearby string, s change.Setting) bool {
	if s.Before == nil || s.After == nil || *s.Before == *s.After {
		return false
	}
	if number, err := strconv.Atoi(*s.Before); err != nil || number < leastTelling || !mentions(comment, *s.Before) {
		return false
	}
	said := stems(nearby)
	return slices.ContainsFunc(stems(s.Key()), func(stem string) bool { return slices.Contains(said, stem) })
}

// stems returns the words that can stand for a setting, without their plural.
func stems(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if stem := strings.TrimSuffix(word, "s"); len(word) >= 4 && stem != "size" {
			words = append(words, stem)
		}
	}
	return words
}
