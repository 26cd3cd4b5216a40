package prepare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
)

// recipes restores the pinned checkouts, and then adds each of Refs that has something the rows lack.
func (p *Preparer) recipes(ctx context.Context, rows []plan.Row, own []fs.FS) (err error) {
	shown := withoutUser(p.Repository)
	for i, pin := range p.Pins.Recipes {
		from, ref := pin.Repository, pin.Commit
		if from == shown {
			from = p.Repository
		}
		if p.Update {
			ref = pin.Ref
		}
		if p.Update || !exists(p.Pins.checkoutDir(ref)) {
			if p.Pins.Recipes[i].Commit, err = p.checkOut(ctx, from, ref); err != nil {
				return err
			}
		}
	}
	lacking := p.lacking(rows, own)
	for _, ref := range p.Refs {
		pinned := p.Pins.Recipes
		if lacking == 0 || slices.ContainsFunc(pinned, func(c Checkout) bool { return c.Repository == shown && c.Ref == ref }) {
			continue
		}
		commit, err := p.checkOut(ctx, p.Repository, ref)
		if err != nil {
			return err
		}
		p.Pins.Recipes = append(p.Pins.Recipes, Checkout{shown, ref, commit})
		if still := p.lacking(rows, own); still < lacking {
			lacking = still
		} else {
			p.Pins.Recipes = pinned
		}
	}
	for _, pin := range p.Pins.Recipes {
		p.once(ctx, Recipes, pin.Repository+" "+pin.Ref, "", func(item *Item) error {
			item.Pin = pin.Commit
			return nil
		})
	}
	return nil
}

// lacking counts the recipes and setup scripts that are not found. A missing recipe counts for its script too.
func (p *Preparer) lacking(rows []plan.Row, own []fs.FS) (count int) {
	options := p.options(own)
	options.Preview = true
	p.eachPoint(rows, options, func(_ plan.Row, d *deploy.Deployment, err error) {
		findings, _ := errors.AsType[diag.List](err)
		switch {
		case slices.ContainsFunc(findings, func(f diag.Finding) bool { return f.Rule == "recipe-missing" }):
			count += 2
		case err == nil && d.Configs.Dir == "" && slices.ContainsFunc(d.Processes, func(p deploy.Process) bool { return p.Setup.Script != "" }):
			count++
		}
	})
	return count
}

// checkOut puts the files of a branch, tag or commit into the folder of that commit.
func (p *Preparer) checkOut(ctx context.Context, repository, ref string) (commit string, err error) {
	p.Say("fetching " + ref + " of " + withoutUser(repository))
	parent := p.Pins.checkoutDir("")
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(parent, ".fetch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	files := filepath.Join(work, "files")
	if err := os.Mkdir(files, 0o777); err != nil {
		return "", err
	}
	var out []byte
	for _, args := range [][]string{
		{"init", "--quiet"}, {"fetch", "--quiet", "--depth=1", "--end-of-options", repository, ref},
		{"checkout", "--quiet", "--detach", "FETCH_HEAD"}, {"rev-parse", "HEAD"},
	} {
		git := exec.CommandContext(ctx, "git", append([]string{"--git-dir=" + filepath.Join(work, "git"), "--work-tree=" + files, "-c", "core.autocrlf=false"}, args...)...)
		if out, err = git.CombinedOutput(); err != nil {
			return "", fmt.Errorf("fetching %s of %s: %w: %s", ref, withoutUser(repository), err, bytes.TrimSpace(out))
		}
	}
	if commit = strings.TrimSpace(string(out)); exists(p.Pins.checkoutDir(commit)) {
		return commit, nil
	}
	return commit, os.Rename(files, p.Pins.checkoutDir(commit))
}

// withoutUser drops the token that a web address may hold.
func withoutUser(address string) string {
	if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return address
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
