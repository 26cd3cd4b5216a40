package cluster

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
	"infersweep/internal/yamldoc"
)

// nginxImage is what the aliases of nginx stand for.
const nginxImage = "nginx:1.27.4"

// Images resolves each Process.Image of a deployment that runs in a container.
func (c *Cluster) Images(row plan.Row, d *deploy.Deployment) map[string]container.Image {
	engineAliases := append([]string{"", "dynamo-sglang", "dynamo-trtllm", "dynamo-vllm"}, c.srt.ContainerAliases...)
	nginxAliases := append([]string{"nginx", "nginx-sqsh"}, c.srt.NginxAliases...)
	images := map[string]container.Image{}
	for _, p := range append(slices.Clone(d.Processes), deploy.Process{}) { // the last stands for a benchmark command
		name := p.Image
		switch {
		case launch.OnHost(p.Role):
			continue
		case slices.Contains(engineAliases, name):
			name = d.Image
		case slices.Contains(nginxAliases, name):
			name = nginxImage
		}
		if own, found := c.Record.Container.Images.Get(name); found {
			name = Home(own)
		}
		images[p.Image] = container.Image{Name: name, Squash: c.squash(name, p.Role, row, d)}
	}
	return images
}

// Pinned returns the image that is certain to have a digest. It reports false
// where somebody else supplies the file, whatever it holds.
func Pinned(image container.Image, digest string) (container.Image, bool) {
	s := image.Squash
	switch {
	case digest == "" || path.IsAbs(image.Name) || s != nil && s.Supplied():
		return image, false
	case container.ParseName(image.Name).Digest != "":
		return image, true
	}
	if image.Name += "@" + digest; s != nil {
		// The file under the tag's name may be of an older digest.
		own := *s
		own.File = strings.TrimSuffix(s.File, ".sqsh") + "_" + strings.ReplaceAll(digest, ":", "_") + ".sqsh"
		own.Lock, image.Squash = own.File+".lock", &own
	}
	return image, true
}

// squash names an image's file and lock as InferenceX's launchers do, so that both can use them.
func (c *Cluster) squash(image string, role deploy.Role, row plan.Row, d *deploy.Deployment) *container.Squash {
	if c.Container.Runtime != container.Pyxis || c.Record.Slurm == nil || c.Record.Slurm.Squash == nil || path.IsAbs(image) {
		return nil
	}
	record := c.Record.Slurm.Squash
	place := catalog.SquashDir{Dir: record.Dir, KeyStyle: record.KeyStyle, Import: record.Import}
	var overrides []catalog.SquashDir
	if role == deploy.Nginx {
		helper, _ := record.HelperDirs.Get("nginx")
		overrides = append(overrides, helper)
	} else if framework, found := record.FrameworkDirs.Get(row.Framework); found {
		var model catalog.SquashDir
		if own := framework.ModelPrefixes.Get(row.ModelPrefix); !own.IsNull() {
			_ = yamldoc.Decode(own, &model) // what is not an override overrides nothing
		}
		overrides = append(overrides, framework, model)
	}
	for _, o := range overrides {
		place.Dir, place.KeyStyle, place.Import = cmp.Or(o.Dir, place.Dir), cmp.Or(o.KeyStyle, place.KeyStyle), cmp.Or(o.Import, place.Import)
	}
	dir := Home(place.Dir)
	s := &container.Squash{File: path.Join(dir, squashKey(image, place.KeyStyle)+".sqsh"), Import: place.Import, Patience: time.Duration(record.LockTimeoutS) * time.Second}
	if s.Lock = s.File + ".lock"; record.LockFile == "locks-dir" {
		s.Lock = path.Join(dir, ".locks", squashKey(image, "underscore")+".lock")
	}
	if record.Visibility == catalog.NodeLocal && (s.Import == container.OnOneNode || s.Import == container.OnSubmitHost) {
		s.Import = container.OnAllNodes
	}
	// Where this kind of job imports nothing, a file that is there still saves pyxis its pull.
	imports := record.MultiNodeImport
	if !row.Multinode() {
		imports = record.SingleNodeImport || d.Script != nil
	}
	if !imports && !exists(s.File) {
		return nil
	}
	return s
}

func squashKey(image, style string) string {
	joint := "_"
	if strings.HasPrefix(style, "plus") {
		joint = "+"
	}
	if style == "plus-strip-nvcr" {
		image = strings.TrimPrefix(recipe.SlashedImage(image), "nvcr.io/")
	}
	return strings.NewReplacer("/", joint, ":", joint, "@", joint, "#", joint).Replace(image)
}
