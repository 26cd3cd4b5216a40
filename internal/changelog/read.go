package changelog

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// File is where a tree keeps the list of entries.
const File = "perf-changelog.yaml"

// folderOf is where the pull requests' own files lie: beside the list.
func folderOf(file string) string { return path.Join(path.Dir(file), "perf-changelog") }

// readText returns a file as UTF-8 with LF endings. An absent file is empty.
func readText(fsys fs.FS, name string) ([]byte, diag.List) {
	data, err := yamldoc.ReadBytes(fsys, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, yamldoc.Unreadable(name, err)
	}
	return plainText(data), nil
}

func plainText(data []byte) []byte {
	if len(data) > yamldoc.MaxBytes {
		return data // for parsing to refuse
	}
	return yamldoc.UnixText(data)
}

// Read returns a tree's entries, oldest first: those of the list and then those
// with files of their own. A tree may have neither. Faulty entries are there
// too, with whatever could be read of them.
func Read(fsys fs.FS) ([]*Entry, diag.List) {
	text, findings := readText(fsys, File)
	entries, faults, _ := parseList(File, text)
	repo := repoIn(text)
	for _, name := range ownFiles(fsys, File) {
		entry, more := readOwn(fsys, name, repo)
		if faults = append(faults, more...); entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries, slices.Concat(findings, faults, faultsOf(entries))
}

func faultsOf(entries []*Entry) (findings diag.List) {
	for _, e := range entries {
		findings = append(findings, e.faults...)
	}
	return findings
}

// parseList reads the list. Its findings are those of the file as a whole, and
// each entry keeps its own faults. parsed is false if there is no telling what
// the entries are.
func parseList(file string, text []byte) (entries []*Entry, findings diag.List, parsed bool) {
	root, findings := yamldoc.Parse(file, text, diag.Error)
	if root.IsNull() {
		return nil, findings, root != nil
	}
	if root.Kind != yamldoc.List {
		return nil, append(findings, yamldoc.Invalid(root.Pos, `start each entry with "- config-keys:"`, "the changelog must be a list, found %s", root.Describe())), false
	}
	lines := strings.SplitAfter(string(text), "\n")
	end := len(lines)
	entries = make([]*Entry, len(root.Items))
	for i, item := range slices.Backward(root.Items) {
		e := decodeEntry(item)
		if e.faults == nil && !e.Has("pr-link") {
			e.faults = diag.List{yamldoc.Invalid(e.Pos(), "write XXX until the pull request has a number", `the required field "pr-link" is missing`)}
		}
		start := min(item.Pos.Line-1, end)
		if start > 0 && strings.TrimSpace(lines[start-1]) == "-" {
			start--
		}
		for end > start && strings.TrimSpace(lines[end-1]) == "" {
			end--
		}
		for len(findings) > 0 && findings[len(findings)-1].Line > start { // keys repeated within this entry
			e.faults, findings = append(e.faults, findings[len(findings)-1]), findings[:len(findings)-1]
		}
		e.Text, entries[i], end = strings.Join(lines[start:end], ""), e, start
	}
	return entries, findings, true
}

// ownFiles lists the pull requests' own files in order of number.
func ownFiles(fsys fs.FS, file string) (names []string) {
	listing, _ := fs.ReadDir(fsys, folderOf(file)) // most trees have no such folder
	for _, item := range listing {
		if path.Ext(item.Name()) == ".yaml" {
			names = append(names, path.Join(folderOf(file), item.Name()))
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return numberOf(a) - numberOf(b) })
	return names
}

// numberOf is the pull request that a file is named for, or 0.
func numberOf(name string) int {
	stem := strings.TrimSuffix(path.Base(name), ".yaml")
	if number, err := strconv.Atoi(stem); err == nil && number > 0 && strconv.Itoa(number) == stem {
		return number
	}
	return 0
}

// readOwn reads a pull request's own file. The entry is nil if it does not parse.
func readOwn(fsys fs.FS, name string, repo Repo) (*Entry, diag.List) {
	text, findings := readText(fsys, name)
	if findings != nil {
		return nil, findings
	}
	root, findings := yamldoc.Parse(name, text, diag.Error)
	if root == nil {
		return nil, findings
	}
	e := decodeEntry(root)
	if numberOf(name) == 0 {
		e.fail(e.Pos(), "the file must be named for its pull request, like 123.yaml")
	}
	if e.Has("pr-link") {
		e.fail(e.At("pr-link"), "pr-link is not valid here, since the file's name gives it")
	}
	e.Text, e.PRLink = string(text), repo.Link(numberOf(name))
	return e, findings
}
