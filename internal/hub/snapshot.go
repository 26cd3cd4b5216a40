package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Snapshot puts all that an engine loads of a model into the cache, and returns
// the commit: the one given, or else the newest. It tells say if there is
// anything to download. Where the hub cannot be asked, cached weights will do.
func (c *Client) Snapshot(ctx context.Context, name, commit string, say func(string)) (string, error) {
	if !ValidName(name) {
		return "", fmt.Errorf("%w: %q is not a name on the hub", ErrNoModel, name)
	}
	m := c.Model(name)
	m.commit = commit
	files, err := m.list(ctx)
	if err != nil {
		if m.commit = cmp.Or(commit, m.cachedCommit()); ctx.Err() == nil && m.commit != "" && m.hasWeights() {
			return m.commit, nil
		}
		return "", fmt.Errorf("listing the files of %s: %w", name, err)
	}
	files = slices.DeleteFunc(loaded(files), func(file string) bool { return exists(m.snapshot(file)) })
	if len(files) > 0 {
		say(fmt.Sprintf("downloading %d files of %s into %s", len(files), name, c.Cache))
	}
	const streams = 8
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(streams)
	for _, file := range files {
		own := *m
		group.Go(func() error {
			_, err := own.File(ctx, file)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	if commit == "" && m.cachedCommit() != m.commit {
		err = write(m.ref(), strings.NewReader(m.commit))
	}
	return m.commit, err
}

// list settles the model's commit, and names its files.
func (m *Model) list(ctx context.Context) (files []string, err error) {
	if m.offline {
		return nil, fmt.Errorf("%w: it is not in the cache %s, and the hub is not asked", ErrNoModel, m.client.Cache)
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	resp, err := m.send(ctx, http.MethodGet, "/api/models/"+m.name+"/revision/"+cmp.Or(m.commit, "main"))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%w: the hub answers %s (a private or gated model needs HF_TOKEN)", ErrNoModel, resp.Status)
	}
	var info struct {
		SHA      string
		Siblings []struct{ RFilename string }
	}
	if err := json.NewDecoder(resp.Body).Decode(&info); err != nil || !plain(info.SHA) {
		return nil, errors.Join(errors.New("the answer names no commit: is HF_ENDPOINT a hub?"), err)
	}
	m.commit = info.SHA
	for _, file := range info.Siblings {
		if !filepath.IsLocal(file.RFilename) {
			return nil, fmt.Errorf("the hub lists a file outside the model, %q", file.RFilename)
		}
		files = append(files, file.RFilename)
	}
	return files, nil
}

// loaded drops the further copies of the weights that many models carry, in other formats or folders.
func loaded(files []string) []string {
	spare := []string{".h5", ".msgpack", ".ot", ".onnx", ".tflite", ".mlmodel"}
	topLevel := slices.ContainsFunc(files, func(file string) bool { return path.Dir(file) == "." && path.Ext(file) == ".safetensors" })
	if topLevel {
		spare = append(spare, ".bin", ".pt", ".pth", ".gguf")
	}
	return slices.DeleteFunc(files, func(file string) bool {
		folder, _, nested := strings.Cut(file, "/")
		return slices.Contains(spare, path.Ext(file)) || topLevel && nested && slices.Contains([]string{"original", "metal", "onnx", "coreml", "openvino"}, folder)
	})
}

// hasWeights reports whether the cached commit has weights, and every shard that their index names.
func (m *Model) hasWeights() bool {
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if data, err := os.ReadFile(m.snapshot("model.safetensors.index.json")); err == nil && json.Unmarshal(data, &index) == nil {
		for _, shard := range index.Shards {
			if !exists(m.snapshot(shard)) {
				return false
			}
		}
	}
	entries, _ := os.ReadDir(m.snapshot("")) // a folder that is not there holds none
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return slices.Contains([]string{".safetensors", ".bin", ".gguf"}, path.Ext(e.Name()))
	})
}
