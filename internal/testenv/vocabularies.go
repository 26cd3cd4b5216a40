package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Vocabularies returns the folders of real models' tokenizer files, which lie
// side by side in the folder that INFERSWEEP_TOKENIZERS names.
func Vocabularies(tb testing.TB) []string {
	tb.Helper()
	dir := os.Getenv("INFERSWEEP_TOKENIZERS")
	configs, _ := filepath.Glob(filepath.Join(dir, "*", "tokenizer_config.json"))
	if dir == "" || len(configs) == 0 {
		Missing(tb, "needs real tokenizers: set INFERSWEEP_TOKENIZERS to a folder of models' folders")
	}
	for i, config := range configs {
		configs[i] = filepath.Dir(config)
	}
	return configs
}
