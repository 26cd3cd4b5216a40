package changelog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/tree"
	"infersweep/internal/yamldoc"
)

// Add returns the edit that records e for a pull request, whose number is 0
// while unknown. In a tree where pull requests have their own files it makes one.
func Add(fsys fs.FS, e *Entry, pr int) (tree.Edit, error) {
	raw, err := yamldoc.ReadBytes(fsys, File)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tree.Edit{}, yamldoc.Unreadable(File, err)
	}
	if info, err := fs.Stat(fsys, folderOf(File)); err == nil && info.IsDir() {
		return addOwn(fsys, e, pr)
	}
	if err := yamldoc.Editable(File, raw).Err(); err != nil {
		return tree.Edit{}, err
	}
	text, link := plainText(raw), Placeholder
	if pr > 0 {
		repo := repoIn(text)
		if repo == "" {
			return tree.Edit{}, fmt.Errorf("no entry of %s links to a repository yet; leave the number out, and replace %s with the whole link", File, Placeholder)
		}
		link = repo.Link(pr)
	}
	block := "- " + strings.ReplaceAll(e.fields(), "\n", "\n  ") + "pr-link: " + link + "\n"
	edit := tree.Edit{Name: File, Before: raw, After: appendBlocks(raw, []string{block})}
	change, findings := compareLists(File, text, plainText(edit.After))
	if findings == nil && (len(change.Added) != 1 || change.CheckHistory().Err() != nil) {
		findings = diag.List{yamldoc.Invalid(diag.Pos{File: File}, `start each entry with "- config-keys:" at the left margin`, "cannot append to this file")}
	}
	return edit, findings.Err()
}

func addOwn(fsys fs.FS, e *Entry, pr int) (tree.Edit, error) {
	name := path.Join(folderOf(File), strconv.Itoa(pr)+".yaml")
	if pr == 0 {
		return tree.Edit{}, fmt.Errorf("entries in %s/ are named for their pull request; give its number with --pr", folderOf(File))
	}
	if _, err := fs.Lstat(fsys, name); err == nil {
		return tree.Edit{}, fmt.Errorf("%s is there already, and a pull request has one entry; edit that file", name)
	}
	edit := tree.Edit{Name: name, After: []byte(e.fields())}
	root, findings := yamldoc.Parse(name, edit.After, diag.Error)
	if root != nil {
		findings = decodeEntry(root).faults
	}
	return edit, findings.Err()
}

// fields writes all but the link, in the style of upstream's entries.
func (e *Entry) fields() string {
	var out strings.Builder
	list := func(key string, items []string, write func(string) string) {
		if items != nil {
			fmt.Fprintf(&out, "%s:\n", key)
		}
		for _, item := range items {
			fmt.Fprintf(&out, "  - %s\n", write(item))
		}
	}
	flag := func(key string, on bool) {
		if on {
			fmt.Fprintf(&out, "%s: true\n", key)
		}
	}
	list("config-keys", e.ConfigKeys, plainOrQuoted)
	list("scenario-type", e.ScenarioTypes, plainOrQuoted)
	flag("evals-only", e.EvalsOnly)
	flag("all-evals", e.AllEvals)
	flag("no-evals", e.NoEvals)
	flag("append-only", e.AppendOnly)
	if e.EvalMinPrefillEP != 0 {
		fmt.Fprintf(&out, "eval-min-prefill-ep: %d\n", e.EvalMinPrefillEP)
	}
	list("description", e.Description, strconv.Quote) // each of Go's escapes is one of YAML's
	return out.String()
}

func plainOrQuoted(text string) string {
	if n, _ := yamldoc.Parse("", []byte(text), diag.Error); n != nil && n.Kind == yamldoc.String && n.Text == text {
		return text
	}
	return strconv.Quote(text)
}

// appendBlocks adds entries to a file's bytes, each after one blank line and
// with the file's own line endings.
func appendBlocks(raw []byte, blocks []string) []byte {
	text, tail := plainText(raw), strings.Join(blocks, "\n")
	switch {
	case len(text) == 0 || bytes.HasSuffix(text, []byte("\n\n")):
	case bytes.HasSuffix(text, []byte("\n")):
		tail = "\n" + tail
	default:
		tail = "\n\n" + tail
	}
	if bytes.Contains(raw, []byte("\r\n")) {
		tail = strings.ReplaceAll(tail, "\n", "\r\n")
	}
	return append(bytes.Clone(raw), tail...)
}
