package prepare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"infersweep/internal/catalog"
	"infersweep/internal/cluster"
	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/hub"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
	"infersweep/internal/plan"
)

// The kinds of thing that are fetched.
const (
	Recipes  = "recipes"
	Image    = "image"
	Weights  = "weights"
	Programs = "programs"
	Wheels   = "wheels"
)

// Item is one thing that a config needs.
type Item struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Pin  string `json:"pin,omitempty"` // a commit, a digest or a checksum
	// Left says why the thing itself was not fetched, and when it will be.
	Left string `json:"left,omitempty"`
}

// Sources says where things come from. An image names its own registry, and the hub is HF_ENDPOINT.
type Sources struct {
	Repository string   // of recipes and setup scripts
	Refs       []string // of Repository, in the order in which they are tried
	Releases   string   // the base URL of GitHub, or of a mirror with its paths
	WheelIndex string
}

// Preparer fetches for one cluster.
type Preparer struct {
	Sources
	Pins    *Pins
	Cluster *cluster.Cluster
	Runners *catalog.Runners
	Tree    fs.FS          // the catalog's
	Deploy  deploy.Options // its Roots end with those of Pins
	Update  bool           // ask again what branches, tags and models stand for
	Skip    []string       // kinds
	Say     func(string)
	// Import makes an image's squash file on one of the cluster's compute nodes.
	Import func(context.Context, container.Image) error

	items []Item
	seen  map[string]bool
	errs  []error
}

// Run fetches what the rows need. It goes on after a failure, and keeps the pins of all that succeeded.
func (p *Preparer) Run(ctx context.Context, rows []plan.Row) ([]Item, error) {
	p.seen = map[string]bool{}
	own := p.Deploy.Roots[:len(p.Deploy.Roots)-len(p.Pins.Recipes)]
	if !slices.Contains(p.Skip, Recipes) {
		if err := p.recipes(ctx, rows, own); err != nil {
			return nil, err
		}
	}
	var findings diag.List
	p.eachPoint(rows, p.options(own), func(row plan.Row, d *deploy.Deployment, err error) {
		if faults, placed := errors.AsType[diag.List](err); placed {
			findings = append(findings, slices.DeleteFunc(faults, func(f diag.Finding) bool { return slices.Contains(findings, f) })...)
		} else if err != nil {
			p.errs = append(p.errs, err)
		} else {
			p.deployment(ctx, row, d)
		}
	})
	return p.items, errors.Join(append(p.errs, findings.Err(), ctx.Err())...)
}

func (p *Preparer) options(own []fs.FS) deploy.Options {
	options := p.Deploy
	options.Roots = slices.Clone(own)
	for _, dir := range p.Pins.RecipeRoots() {
		options.Roots = append(options.Roots, os.DirFS(dir))
	}
	return options
}

func (p *Preparer) eachPoint(rows []plan.Row, options deploy.Options, visit func(plan.Row, *deploy.Deployment, error)) {
	for _, row := range rows {
		for _, conc := range row.Conc {
			d, err := deploy.ForPoint(p.Tree, row, conc, p.Cluster.DeployOptions(options.On(p.Runners, row.Runner)))
			visit(row, d, err)
		}
	}
}

// once fetches an item unless that has been done, under the same key, or is not wanted.
func (p *Preparer) once(ctx context.Context, kind, name, key string, fetch func(*Item) error) {
	if key = kind + " " + name + " " + key; p.seen[key] || slices.Contains(p.Skip, kind) || ctx.Err() != nil {
		return
	}
	p.seen[key] = true
	item := Item{Kind: kind, Name: name}
	err := fetch(&item)
	if err == nil && item.Pin != "" {
		err = p.Pins.Save()
	}
	if err != nil {
		p.errs = append(p.errs, fmt.Errorf("%s %s: %w", kind, name, err))
	} else if !slices.Contains(p.items, item) {
		p.items = append(p.items, item)
	}
}

func (p *Preparer) deployment(ctx context.Context, row plan.Row, d *deploy.Deployment) {
	if d.Script != nil && d.Script.Submits {
		p.once(ctx, Image, d.Image, "", func(item *Item) error {
			item.Left = "its script pulls it"
			return nil
		})
		return
	}
	if p.Cluster.Container.Runtime.HasImage() {
		images := p.Cluster.Images(row, d)
		for _, key := range slices.Sorted(maps.Keys(images)) {
			p.once(ctx, Image, images[key].Name, images[key].Source(), func(item *Item) error { return p.image(ctx, images[key], item) })
		}
	}
	if id := p.Cluster.HubModel(d); id != "" {
		p.once(ctx, Weights, id, p.Cluster.HubCache(d), func(item *Item) error { return p.weights(ctx, d, item) })
	}
	for _, process := range d.Processes {
		if launch.OnHost(process.Role) {
			release := releases[process.Role]
			p.once(ctx, Programs, release.program+" "+release.version, "", func(item *Item) error { return p.program(ctx, release, item) })
		}
		if install := process.Setup.Dynamo; install != nil {
			for _, name := range []string{"ai-dynamo", "ai-dynamo-runtime"} {
				p.once(ctx, Wheels, name+" "+install.Version+install.Wheel+install.Commit, "", func(item *Item) error { return p.wheel(ctx, name, install, item) })
			}
		}
	}
}

func (p *Preparer) weights(ctx context.Context, d *deploy.Deployment, item *Item) (err error) {
	if !p.Cluster.SharesHubCache(d) {
		item.Left = "the nodes download it, as their cache cannot be reached from here"
		return nil
	}
	client := hub.FromEnvironment()
	client.Cache = p.Cluster.HubCache(d)
	if item.Pin, err = client.Snapshot(ctx, item.Name, p.pinned(p.Pins.Models, item.Name), p.Say); err == nil {
		p.Pins.Models[item.Name] = item.Pin
	}
	return err
}

// pinned is what a name was found to stand for, unless that is to be asked again.
func (p *Preparer) pinned(pins map[string]string, name string) string {
	if p.Update {
		return ""
	}
	return pins[name]
}
