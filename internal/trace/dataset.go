package trace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"infersweep/internal/hub"
)

const (
	loaderPrefix = "semianalysis_cc_traces_weka_"
	hubPrefix    = "semianalysisai/cc-traces-weka-"
	hubFile      = "traces.jsonl"
)

// Dataset is a set of traces on the Hugging Face hub.
type Dataset struct {
	Name string
	// Loader is AgentX's name for it, if it is one of those that InferenceX accepts.
	Loader string
}

// StandardLoader names the data set on which InferenceX measures a model. Its
// classic layout lists the models that get the full contexts, and later ones those that do not.
func StandardLoader(modelPrefix string, classic bool) string {
	among := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(modelPrefix, p) })
	}
	if among("dsr1", "qwen3.5", "qwen3.8next") || classic && !among("dsv4", "glm5.2", "minimaxm3", "kimik3") {
		return loaderPrefix + "062126_256k"
	}
	return loaderPrefix + "062126"
}

// FindDataset takes a name that is no file as a loader's name, or as OWNER/NAME on the hub.
func FindDataset(name string) (Dataset, bool) {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return Dataset{}, false
	}
	if rest, ok := strings.CutPrefix(name, loaderPrefix); ok {
		if rest == "with_subagents" || rest == "with_subagents_256k" {
			rest = strings.Replace(rest, "with_subagents", "062126", 1)
		}
		name = hubPrefix + strings.ReplaceAll(rest, "_", "-")
	}
	if rest, ok := strings.CutPrefix(name, hubPrefix); ok && regexp.MustCompile(`^(with-subagents-)?\d{6}(-256k)?$`).MatchString(rest) {
		return Dataset{name, loaderPrefix + strings.ReplaceAll(rest, "-", "_")}, true
	}
	// A mistyped path should not reach the network.
	_, err := os.Stat(filepath.Dir(name))
	return Dataset{Name: name}, err != nil && hub.ValidName(name) && !strings.Contains(name, ".json")
}

// Fetch returns the path of the data set's traces in the hub's cache, where it puts them if need be.
func (d Dataset) Fetch(ctx context.Context) (string, error) {
	path, err := hub.FromEnvironment().Dataset(d.Name).File(ctx, hubFile)
	if err != nil {
		return "", fmt.Errorf("there is no file or folder %q, and as a data set: %w", d.Name, err)
	}
	return path, nil
}
