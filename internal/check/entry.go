package check

import (
	"strings"

	"infersweep/internal/reach"
	"infersweep/internal/recipe"
)

func keyNameMismatch(p *pass, c *reach.Config) {
	if start := c.ModelPrefix + "-" + c.Precision + "-"; !strings.HasPrefix(c.Key+"-", start) {
		p.report(c.Key, c.KeyPos, "start the key with "+start+", or correct the fields",
			"the key does not match model-prefix %s and precision %s", c.ModelPrefix, c.Precision)
	}
}

func isLocalImage(image string) bool {
	return strings.IndexAny(image, "/.~$") == 0 || strings.HasPrefix(image, "file:") || strings.HasSuffix(image, ".sqsh")
}

func imageNotPublic(p *pass, c *reach.Config) {
	if isLocalImage(c.Image) {
		p.report(c.Key, c.At("image"), "name an image in a public registry", "the image %s is a local file, which nobody else can run", c.Image)
	}
}

func imageNotUpstream(p *pass, c *reach.Config) {
	owner, judged := map[string]string{recipe.VLLM: "vllm/", recipe.SGLang: "lmsysorg/"}[c.Framework]
	if judged && !strings.HasPrefix(plainImage(c.Image), owner) {
		p.report(c.Key, c.At("image"), "use an image under "+owner, "the image %s is not published by the makers of %s", c.Image, c.Framework)
	}
}

// plainImage gives the spellings of one image the same form. Enroot writes a
// registry as "host#path", and Docker Hub's name is optional.
func plainImage(image string) string {
	image = recipe.SlashedImage(image)
	for _, optional := range []string{"docker://", "registry-1.docker.io/", "index.docker.io/", "docker.io/"} {
		image = strings.TrimPrefix(image, optional)
	}
	return image
}
