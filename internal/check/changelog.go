package check

import (
	"regexp"
	"strings"
	"sync"

	"infersweep/internal/changelog"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
)

// keep adds those of the findings that are of this rule, at their own severity.
func (p *pass) keep(findings diag.List) {
	for _, f := range findings {
		if f.Rule == p.rule.Name {
			p.found = append(p.found, finding{Finding: f})
		}
	}
}

func eachEntry(rule func(*pass, *changelog.Entry)) func(*pass) {
	return func(p *pass) {
		for _, entry := range p.log.Added {
			rule(p, entry)
		}
	}
}

func historyEdited(p *pass) { p.keep(p.log.CheckHistory()) }

func prLink(p *pass) { p.keep(p.log.CheckLinks(p.pr)) }

func unknownKey(p *pass, entry *changelog.Entry) {
	if p.Unread == nil { // or else the key may be in such a file
		_, unknown := entry.Configs(p.Catalog)
		p.keep(append(unknown, entry.CheckRetired(p.base.Catalog, p.Catalog)...))
	}
}

func appendOnlyViolation(p *pass) {
	if p.Unread == nil && p.base.Unread == nil {
		p.keep(plan.CheckAppendOnly(p.base.Catalog, p.Catalog, p.log.Added))
	}
}

func changelogImageMismatch(p *pass, entry *changelog.Entry) {
	configs, _ := entry.Configs(p.Catalog)
	description := strings.ReplaceAll(strings.Join(entry.Description, "\n"), "#", "/")
	for _, c := range configs {
		if _, tag := splitImage(c.Image); tag != "" && mentions(description, tag) {
			return
		}
	}
	for _, c := range configs {
		repository, tag := splitImage(c.Image)
		if cited := citedTag(description, repository); tag != "" && cited != "" {
			p.report(c.Key, entry.At("description"), "correct the description, or the image at "+c.At("image").String(),
				"the description cites %s:%s, but the image is %s", repository, cited, c.Image)
			return
		}
	}
}

var imageName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w[\w./:-]*:\w([\w.-]*\w)?`) })

// citedTag returns the first tag that text gives the repository, and no other that ends alike.
func citedTag(text, repository string) string {
	for _, image := range imageName().FindAllString(text, -1) {
		if cited, tag := splitImage(image); cited == repository {
			return tag
		}
	}
	return ""
}

// splitImage parts an image's repository from its tag, and drops its digest.
func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(plainImage(image), "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		return image[:colon], image[colon+1:]
	}
	return image, ""
}
