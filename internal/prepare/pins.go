// Package prepare fetches what deployments need from outside the catalog, and
// records exactly what it got, so that later runs use the same.
package prepare

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Pins is the record of what has been fetched for one store.
type Pins struct {
	dir string

	Recipes  []Checkout        `json:"recipes,omitempty"`  // searched in this order
	Images   map[string]string `json:"images,omitempty"`   // name to digest
	Models   map[string]string `json:"models,omitempty"`   // hub id to revision
	Programs map[string]string `json:"programs,omitempty"` // "ARCH/NAME" to the SHA-256 of the archive that it came from
	Wheels   map[string]string `json:"wheels,omitempty"`   // file name to SHA-256
}

// Checkout is one commit of a repository of recipes.
type Checkout struct {
	Repository string `json:"repository"`
	Ref        string `json:"ref"`
	Commit     string `json:"commit"`
}

// Load reads the pins of the store in a folder.
func Load(store string) (*Pins, error) {
	dir, err := filepath.Abs(filepath.Join(store, "prepared"))
	if err != nil {
		return nil, err
	}
	p := &Pins{dir: dir, Images: map[string]string{}, Models: map[string]string{}, Programs: map[string]string{}, Wheels: map[string]string{}}
	data, err := os.ReadFile(p.file())
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal(data, p)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.file(), err)
	}
	return p, nil
}

func (p *Pins) file() string { return filepath.Join(p.dir, "pins.json") }

// Save writes the pins whole or not at all.
func (p *Pins) Save() error {
	data, err := json.MarshalIndent(p, "", "  ")
	if err == nil {
		err = os.MkdirAll(p.dir, 0o777)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(p.file(), append(data, '\n'), 0o666, renameio.WithTempDir(p.dir))
}

// RecipeRoots lists the folders of the pinned checkouts.
func (p *Pins) RecipeRoots() (dirs []string) {
	for _, checkout := range p.Recipes {
		dirs = append(dirs, p.checkoutDir(checkout.Commit))
	}
	return dirs
}

func (p *Pins) checkoutDir(commit string) string { return filepath.Join(p.dir, "recipes", commit) }

// ProgramPaths maps each program fetched for an architecture to its path.
func (p *Pins) ProgramPaths(arch string) map[string]string {
	paths := map[string]string{}
	for key := range p.Programs {
		if filepath.Dir(key) == arch {
			paths[filepath.Base(key)] = p.programPath(key)
		}
	}
	return paths
}

func (p *Pins) programPath(key string) string { return filepath.Join(p.dir, "bin", key) }

// WheelsDir is the folder for Dynamo's wheels on a cluster that has none of its own.
func (p *Pins) WheelsDir() string { return filepath.Join(p.dir, "dynamo-wheels") }
