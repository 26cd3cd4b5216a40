package prepare

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"infersweep/internal/cluster"
	"infersweep/internal/deploy"
)

// release is a program that GitHub offers as PROGRAM-VERSION-linux-ARCH.tar.gz, beside a file of checksums.
type release struct{ project, program, version string }

// releases are the versions that srt-slurm runs.
var releases = map[deploy.Role]release{
	deploy.Etcd: {"etcd-io/etcd", "etcd", "v3.5.21"},
	deploy.NATS: {"nats-io/nats-server", "nats-server", "v2.10.28"},
}

func (p *Preparer) program(ctx context.Context, r release, item *Item) error {
	if scheduler := p.Cluster.Record.Scheduler; scheduler == cluster.Kubernetes || scheduler == cluster.Local && runtime.GOOS != "linux" {
		item.Left = "it comes from the place where it runs"
		return nil
	}
	key := path.Join(p.Cluster.Arch(), r.program)
	if item.Pin = p.pinned(p.Pins.Programs, key); item.Pin != "" && exists(p.Pins.programPath(key)) {
		return nil
	}
	folder := fmt.Sprintf("%s/%s/releases/download/%s/", strings.TrimRight(p.Releases, "/"), r.project, r.version)
	archive := fmt.Sprintf("%s-%s-linux-%s.tar.gz", r.program, r.version, map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[p.Cluster.Arch()])
	if item.Pin == "" {
		sums, _, err := get(ctx, folder+"SHA256SUMS")
		if err != nil {
			return err
		}
		line := regexp.MustCompile(`(?m)^([0-9a-f]{64}) +\*?` + regexp.QuoteMeta(archive) + `\r?$`).FindSubmatch(sums)
		if line == nil {
			return fmt.Errorf("the release has no checksum for %s", archive)
		}
		item.Pin = string(line[1])
	}
	data, err := p.download(ctx, folder+archive, item.Pin)
	if err == nil {
		data, err = unpack(data, r.program)
	}
	if err == nil {
		err = save(p.Pins.programPath(key), data, 0o777)
	}
	if err == nil {
		p.Pins.Programs[key] = item.Pin
	}
	return err
}

func unpack(archive []byte, program string) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s in the archive: %w", program, err)
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == program {
			return io.ReadAll(files)
		}
	}
}

// wheel fetches one package of a nightly build of Dynamo, which its index keeps only for a while.
func (p *Preparer) wheel(ctx context.Context, name string, install *deploy.Install, item *Item) error {
	switch {
	case install.Commit != "":
		item.Left = "the first job builds it in its image, and later ones reuse that"
		return nil
	case install.Wheel == "" || p.Cluster.Record.Scheduler == cluster.Kubernetes:
		item.Left = "pip installs it in the container"
		return nil
	}
	dir := p.Cluster.Wheels(p.Pins.WheelsDir())
	wanted := regexp.MustCompile(fmt.Sprintf(`^%s-%s-.*(-any|linux.*_%s)\.whl$`, strings.ReplaceAll(name, "-", "_"), regexp.QuoteMeta(install.Wheel), p.Cluster.Arch()))
	for file, sum := range p.Pins.Wheels {
		if wanted.MatchString(file) && exists(filepath.Join(dir, file)) {
			item.Pin = sum
			return nil
		}
	}
	page, base, err := get(ctx, strings.TrimRight(p.WheelIndex, "/")+"/"+name+"/")
	if err != nil {
		return err
	}
	for _, href := range regexp.MustCompile(`href="([^"]+)"`).FindAllSubmatch(page, -1) {
		link, err := base.Parse(html.UnescapeString(string(href[1])))
		if err != nil || !wanted.MatchString(path.Base(link.Path)) {
			continue
		}
		file := path.Base(link.Path)
		if item.Pin = p.Pins.Wheels[file]; item.Pin == "" {
			item.Pin = strings.TrimPrefix(link.Fragment, "sha256=")
		}
		data, err := p.download(ctx, link.String(), item.Pin)
		if err != nil {
			return err
		}
		p.Pins.Wheels[file] = item.Pin
		return save(filepath.Join(dir, file), data, 0o666)
	}
	return fmt.Errorf("%s lists no such wheel for %s", withoutUser(base.String()), p.Cluster.Arch())
}

func (p *Preparer) download(ctx context.Context, address, sum string) ([]byte, error) {
	shown, _, _ := strings.Cut(withoutUser(address), "#")
	p.Say("downloading " + shown)
	data, _, err := get(ctx, address)
	if found := fmt.Sprintf("%x", sha256.Sum256(data)); err == nil && found != sum {
		return nil, fmt.Errorf("%s has the SHA-256 %s, and should have %q", shown, found, sum)
	}
	return data, err
}

// get returns a page, and its address after any redirects.
func get(ctx context.Context, address string) ([]byte, *url.URL, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	resp, err := (&http.Client{Timeout: 30 * time.Minute}).Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("GET %s: %s", withoutUser(address), resp.Status)
	}
	data, err := io.ReadAll(resp.Body)
	return data, resp.Request.URL, err
}

func save(file string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(file, data, mode, renameio.WithTempDir(filepath.Dir(file)))
}
