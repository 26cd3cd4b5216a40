package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// checkWeights makes sure that path is a file, or a folder with a model in it.
// An engine would say so too, but only after its imports, which take minutes.
func checkWeights(path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err != nil {
		return fmt.Errorf("the model is not there: %w", err)
	} else if !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("the model cannot be read: %w", err)
	}
	has := func(patterns ...string) bool {
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool {
				matched, _ := filepath.Match(pattern, entry.Name()) // the patterns are valid
				return matched
			})
		})
	}
	switch {
	case has("*.gguf"):
	case !has("config.json", "params.json"):
		return fmt.Errorf("the model's folder %s has no config.json", path)
	case !has("*.safetensors", "*.bin", "*.pt", "*.pth", "*.engine"):
		return fmt.Errorf("the model's folder %s has no weights", path)
	}
	return nil
}
