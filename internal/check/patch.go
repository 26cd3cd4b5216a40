package check

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"infersweep/internal/diag"
	"infersweep/internal/reach"
	"infersweep/internal/shell"
	"infersweep/internal/yamldoc"
)

const waiverDir = "docs/waiver"

func enginePatch(p *pass) {
	waived := waivedPaths(p.Files)
	eachRow(func(p *pass, row *reach.Row) {
		report := func(pos diag.Pos, patch shell.Patch) {
			if !slices.ContainsFunc(waived, func(name string) bool { return samePlace(name, pos.File) }) {
				p.report(row.Config.Key, pos, "run the image as it is, or name this file in a waiver under "+waiverDir, "%s: %s", patch.How, patch.Code)
			}
		}
		for _, script := range row.Scripts {
			for _, patch := range script.Patches() {
				report(diag.Pos{File: script.Path, Line: patch.Line}, patch)
			}
		}
		for _, variant := range row.Variants() {
			recipePatches(variant.Node, report)
		}
	})(p)
}

// recipePatches reads as shell each text of a recipe that could be a command.
func recipePatches(n *yamldoc.Node, report func(diag.Pos, shell.Patch)) {
	for _, pair := range n.Pairs {
		recipePatches(pair.Value, report)
	}
	for _, item := range n.Items {
		recipePatches(item, report)
	}
	if !strings.Contains(n.Text, " ") {
		return
	}
	if script, err := shell.Parse(n.Text); err == nil {
		for _, patch := range script.Patches() {
			report(n.Pos, patch)
		}
	}
}

var fileName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w[\w./+-]*\.(sh|py|ya?ml)\b`) })

// waivedPaths returns the files that the waivers name, as they spell them.
func waivedPaths(files *reach.Files) (paths []string) {
	waivers, _ := fs.Glob(files, waiverDir+"/*.md") // fails only on a bad pattern
	for _, waiver := range waivers {
		text, _ := files.Text(waiver) // one that cannot be read waives nothing
		paths = append(paths, fileName().FindAllString(text, -1)...)
	}
	return paths
}

// samePlace lets a waiver name a file by the end of its path, or by a URL.
func samePlace(named, file string) bool {
	return strings.HasSuffix("/"+file, "/"+named) || strings.HasSuffix(named, "/"+file)
}
