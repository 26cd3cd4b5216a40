package container

import (
	"path"
	"strings"
)

// Name is the parts of an image's name.
type Name struct {
	Registry   string // empty: Docker Hub
	Repository string
	Tag        string
	Digest     string // such as "sha256:..."
}

// ParseName reads Docker's spelling, or enroot's with "#" after the registry.
func ParseName(image string) Name {
	var n Name
	image, n.Digest, _ = strings.Cut(image, "@")
	if host, rest, found := strings.Cut(image, "#"); found {
		n.Registry, image = host, rest
	} else if host, rest, found := strings.Cut(image, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		n.Registry, image = host, rest
	}
	n.Repository, n.Tag, _ = strings.Cut(image, ":")
	return n
}

// Version is the digest if there is one, and else the tag.
func (n Name) Version() string {
	switch {
	case n.Digest != "":
		return n.Digest
	case n.Tag != "":
		return n.Tag
	}
	return "latest"
}

// enrootName puts a digest where the tag would be, as enroot takes "@" for the end of a user's name.
func enrootName(image string) string {
	if path.IsAbs(image) {
		return image
	}
	n := ParseName(image)
	if n.Registry == "" || n.Registry == "docker.io" {
		return n.Repository + ":" + n.Version()
	}
	return n.Registry + "#" + n.Repository + ":" + n.Version()
}

// apptainerImage drops the tag beside a digest, which Apptainer refuses.
func apptainerImage(image string) string {
	if path.IsAbs(image) {
		return image
	}
	n, separator := ParseName(image), ":"
	if n.Digest != "" {
		separator = "@"
	}
	return "docker://" + path.Join(n.Registry, n.Repository) + separator + n.Version()
}
