package sweep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"infersweep/internal/cluster"
	"infersweep/internal/deploy"
	"infersweep/internal/hub"
	"infersweep/internal/job"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
	"infersweep/internal/prepare"
)

// Place is the part of a Site that every scheduler shares.
type Place struct {
	*cluster.Cluster
	Self        string   // the infersweep binary
	Root        string   // the catalog's tree
	RecipeRoots []string // the folders of deploy.Options.Roots
	Pins        *prepare.Pins
	Profile     bool // trace each point in place of measuring it
}

// Width implements Site.
func (p Place) Width() int { return p.Cluster.Width }

// Admit implements Site, as far as that does not depend on the scheduler. It
// fills in the job's Launch and Hardware, and its points' labels.
func (p Place) Admit(_ context.Context, spec *job.Spec) (err error) {
	d := spec.Deployment
	spec.Hardware = p.Hardware
	for i := range spec.Points {
		point := &spec.Points[i]
		point.Labels.Hardware, point.Labels.Cluster, point.Load.Profile = cmp.Or(p.Hardware, "unknown"), p.ID, p.Profile
		if p.Profile && point.Labels.Agentic() {
			return errors.New("--profile traces a fixed-length load, not a replay of agent traces")
		}
		if !p.RunsImage(d) {
			point.Labels.Image = ""
		}
	}
	if p.Profile {
		if d, err = d.WithProfiler(); err != nil {
			return err
		}
		spec.Deployment = d
	}
	if d.Script != nil && d.Script.Submits {
		spec.Launch, err = p.submitterOptions(spec)
		return err
	}
	if err := p.checkScript(d); err != nil {
		return err
	}
	return p.fillLaunch(spec)
}

// checkScript refuses a script that would write outside its copy of the catalog.
func (p Place) checkScript(d *deploy.Deployment) error {
	if d.Script == nil || p.Container.Runtime.HasImage() {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(p.Root, d.Script.Path))
	if err == nil && bytes.Contains(text, []byte("/workspace")) {
		return fmt.Errorf("its script %s names /workspace, and so needs a container; add --container", d.Script.Path)
	}
	return err
}

func (p Place) fillLaunch(spec *job.Spec) (err error) {
	d := spec.Deployment
	own := launch.Options{Self: p.Self, Root: p.Root, Wheels: p.Pins.WheelsDir(), Programs: p.Pins.ProgramPaths(p.Arch())}
	if d.Configs.Dir != "" {
		own.Configs = filepath.Join(append([]string{p.Root}, p.RecipeRoots...)[d.Configs.Tree], d.Configs.Dir)
	}
	if own.Model, spec.ModelRevision, err = p.pinnedModel(d); err != nil {
		return err
	}
	if spec.Launch, err = p.Options(own, spec.Row, d); err != nil {
		return err
	}
	for key, image := range spec.Launch.Images {
		digest := cmp.Or(container.ParseName(image.Name).Digest, p.Pins.Images[image.Name])
		pinned, certain := cluster.Pinned(image, digest)
		if spec.Launch.Images[key] = pinned; certain && key == "" {
			spec.ImageDigest = digest
		}
	}
	return nil
}

// pinnedModel finds the revision that prepare fetched, for a model that the cluster does not keep itself.
func (p Place) pinnedModel(d *deploy.Deployment) (dir, revision string, err error) {
	id := p.HubModel(d)
	revision, found := p.Pins.Models[id]
	if !found || !p.SharesHubCache(d) {
		return "", "", nil
	}
	dir = hub.SnapshotDir(p.HubCache(d), id, revision)
	if _, err := os.Stat(dir); err != nil {
		return "", "", fmt.Errorf("%s is pinned at %.12s, which is not in the cache; run 'infersweep prepare' for this cluster: %w", id, revision, err)
	}
	return dir, revision, nil
}

// Stage does the slow work that belongs on the submitting host. A Site's Run calls it before it submits.
func (Place) Stage(ctx context.Context, spec *job.Spec, emit func(job.Event)) error {
	images := slices.Collect(maps.Values(spec.Launch.Images))
	if spec.Baseline != nil {
		images = slices.AppendSeq(images, maps.Values(spec.Baseline.Launch.Images))
	}
	for _, image := range images {
		if image.Squash != nil && image.Squash.Import == container.OnSubmitHost {
			if err := image.Fetch(ctx, container.Pyxis, func(text string) { emit(job.Event{Kind: job.Note, Text: text}) }); err != nil {
				return err
			}
		}
	}
	return nil
}
