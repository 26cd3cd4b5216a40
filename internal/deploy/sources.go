package deploy

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// prepareSetup finds what must run before the workers.
func (b *builder) prepareSetup(tree fs.FS) {
	script := b.recipe.SetupScript
	b.setup = Setup{Script: script, Dynamo: b.dynamoInstall()}
	if script == "" {
		return
	}
	if !fs.ValidPath(script) {
		b.fail(b.recipe.At("setup_script"), "", "setup_script must be a path below a configs folder, found %q", script)
		return
	}
	for i, root := range b.options.trees(tree) {
		if _, name := recipe.Locate([]fs.FS{root}, recipe.SetupScriptCandidates(script)); name != "" {
			dir := strings.TrimSuffix(strings.TrimSuffix(name, "/"+script), "/patches")
			b.Configs, b.setup.Script = Folder{Tree: i, Dir: dir}, strings.TrimPrefix(name, dir+"/")
			if err := b.hashScripts(root, name, dir, dir+"/patches"); err != nil {
				b.fail(b.recipe.At("setup_script"), "", "%v", err)
			}
			return
		}
	}
	b.lacks(b.recipe.At("setup_script"), "put it in configs/, fetch srt-slurm's with 'infersweep prepare', or add a checkout with --recipe-root", "the setup script %s is not found", script)
}

// hashCommand records the scripts in the catalog's tree that an engine's own command names.
func (b *builder) hashCommand(tree fs.FS) {
	for _, word := range b.recipe.Engine.Command {
		if name := path.Clean(string(word)); fs.ValidPath(name) {
			_ = b.hashScripts(tree, name, path.Dir(name)) // most words are no file, and a program may be too large
		}
	}
}

func (o Options) trees(catalog fs.FS) []fs.FS { return append([]fs.FS{catalog}, o.Roots...) }

// hashScripts records a script in Sources, and then each script or patch in dirs that it names.
func (d *Deployment) hashScripts(tree fs.FS, name string, dirs ...string) error {
	if d.Sources[name] != "" {
		return nil
	}
	text, err := yamldoc.ReadBytes(tree, name)
	if err != nil {
		return err
	}
	if d.Sources == nil {
		d.Sources = map[string]string{}
	}
	d.Sources[name] = fmt.Sprintf("%x", sha256.Sum256(text))
	for _, dir := range dirs {
		entries, _ := fs.ReadDir(tree, dir) // a folder that is not there holds nothing to hash
		for _, entry := range entries {
			if slices.Contains([]string{".sh", ".py", ".patch", ".diff"}, path.Ext(entry.Name())) && mentions(text, entry.Name()) {
				if err := d.hashScripts(tree, path.Join(dir, entry.Name()), dirs...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// mentions reports whether text names a file, in a path or as a word of its own.
// A comment counts too: a point measured once too often is better than a stale one.
func mentions(text []byte, name string) bool {
	for before, rest, found := bytes.Cut(text, []byte(name)); found; before, rest, found = bytes.Cut(rest, []byte(name)) {
		if len(before) == 0 || strings.ContainsRune("/ \t\n\"'=<(", rune(before[len(before)-1])) {
			return true
		}
	}
	return false
}
