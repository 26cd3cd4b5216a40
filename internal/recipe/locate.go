package recipe

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// Folders of an InferenceX tree.
const (
	MultiNodeDir = "benchmarks/multi_node/srt-slurm-recipes"
	// LLMDDir holds recipes of another format, which only bash scripts read.
	LLMDDir   = "benchmarks/multi_node/llm-d-recipes"
	sharedDir = "configs/srt-recipes"
)

// Rename says that references below From lie below To.
type Rename struct{ From, To string }

// SplitReference parts "path[:selector]".
func SplitReference(reference string) (file, selector string) {
	file, selector, _ = strings.Cut(reference, ":")
	return file, selector
}

// Candidates lists where in a tree the file of a reference may lie, likeliest
// first. A file's name alone never makes a match, as unrelated recipes share names.
func Candidates(file string, renames []Rename) []string {
	file = path.Clean(file)
	var candidates []string
	for _, rename := range slices.Concat(renames, []Rename{
		{"recipes", MultiNodeDir},
		{"recipes/trtllm/kimi-k25-nvfp4/b200-fp4", MultiNodeDir + "/trtllm/kimi-k2.5/disagg/trtllm_dynamo/b200-fp4"},
	}) {
		if rest, ok := strings.CutPrefix(file, path.Clean(rename.From)+"/"); ok {
			candidates = append(candidates, path.Join(rename.To, rest))
		}
	}
	candidates = append(candidates, file)
	if !strings.Contains(file, "/") {
		candidates = append(candidates, path.Join(LLMDDir, file))
	}
	return candidates
}

// Locate returns the first of the trees that holds a candidate, and the
// candidate; or nil.
func Locate(trees []fs.FS, candidates []string) (fs.FS, string) {
	for _, tree := range trees {
		for _, name := range candidates {
			if info, err := fs.Stat(tree, name); err == nil && !info.IsDir() {
				return tree, name
			}
		}
	}
	return nil, ""
}

// SetupScriptCandidates lists where a setup_script may lie: in InferenceX, in
// its copy of srt-slurm, or in a checkout of srt-slurm or a project of one's own.
func SetupScriptCandidates(script string) (candidates []string) {
	for _, dir := range []string{MultiNodeDir + "/configs", "utils/srt-slurm/configs", "configs"} {
		candidates = append(candidates, path.Join(dir, script), path.Join(dir, "patches", script))
	}
	return candidates
}

// WithShared returns a fragment laid over the block that the tree shares among
// all recipes of its kind. Any other file, or one with no such block, comes back as it is.
func (f *File) WithShared(tree fs.FS, agentic, multinode bool) (*File, diag.List) {
	own := f.Root
	if f.IsBundle() {
		own = f.base()
	}
	if schema, _ := own.Get("schema").Int(); schema != 2 || own.Get("model", "path") != nil {
		return f, nil
	}
	size := "-single.yaml"
	if multinode {
		size = "-multi.yaml"
	}
	names := []string{sharedDir + "/fixed-sequence" + size}
	if agentic {
		names = []string{sharedDir + "/agentic" + size, sharedDir + "/agentic.yaml"}
	}
	_, name := Locate([]fs.FS{tree}, names)
	if name == "" {
		return f, nil
	}
	shared, findings := Read(tree, name)
	if shared == nil {
		return f, findings
	}
	root := merge(shared.Root, own, false)
	if f.IsBundle() {
		root = with(f.Root, yamldoc.Pair{Key: baseKey, Pos: root.Pos, Value: root})
	}
	return &File{Name: f.Name, Root: root}, findings
}
