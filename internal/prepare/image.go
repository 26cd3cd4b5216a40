package prepare

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"infersweep/internal/cluster"
	"infersweep/internal/launch/container"
	"infersweep/internal/recipe"
)

// image pins an image's digest, and fetches it unless each node keeps a copy of its own.
func (p *Preparer) image(ctx context.Context, image container.Image, item *Item) (err error) {
	runtime, squash := p.Cluster.Container.Runtime, image.Squash
	if filepath.IsAbs(image.Name) || squash != nil && squash.Supplied() {
		item.Left = "the cluster supplies " + image.Source()
		return nil
	}
	if item.Pin = cmp.Or(container.ParseName(image.Name).Digest, p.pinned(p.Pins.Images, image.Name)); item.Pin == "" {
		if item.Pin, err = digest(ctx, image.Name); err != nil {
			return err
		}
	}
	pinned, _ := cluster.Pinned(image, item.Pin)
	switch {
	case p.Cluster.Record.Scheduler == cluster.Local || squash != nil && squash.Import == container.OnSubmitHost:
		err = pinned.Fetch(ctx, runtime, p.Say)
	case squash != nil && exists(pinned.Source()):
	case squash != nil && squash.Import != container.OnAllNodes && p.Cluster.Record.Slurm.Squash.Visibility == "shared":
		p.Say("importing " + image.Name + " on a compute node")
		err = p.Import(ctx, pinned)
	default:
		item.Left = "the nodes fetch it"
	}
	if err != nil {
		return err
	}
	p.Pins.Images[image.Name] = item.Pin
	return nil
}

// digest asks the registry, with Docker's or Podman's login if there is one.
func digest(ctx context.Context, image string) (string, error) {
	reference, err := name.ParseReference(recipe.SlashedImage(image))
	if err != nil {
		return "", err
	}
	found, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return "", err
	}
	return found.Digest.String(), nil
}
