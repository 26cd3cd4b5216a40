// Package golden reads the golden curves: for each model, the measured mean
// number of tokens accepted per step of speculative decoding, by draft length.
// Agentic benchmarks simulate that acceptance, so that all engines get the same.
package golden

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// Dir is the curves' folder in a catalog's tree.
const Dir = "golden_al_distribution"

// DirIn returns Dir, or its place in a tree of the newer layout.
func DirIn(fsys fs.FS) string {
	const newer = "infx/" + Dir
	if _, err := fs.Stat(fsys, newer); err == nil {
		return newer
	}
	return Dir
}

// Curve is one thinking mode of one file.
type Curve struct {
	File    string
	Mode    string          // thinking_on or thinking_off
	Lengths map[int]float64 // draft length to acceptance length
}

// Load returns the curves of a model prefix, in the order of files and of modes
// within a file. Its files are named <prefix>_*.yaml or <prefix>-*.yaml; having
// none is no fault.
func Load(fsys fs.FS, prefix string) ([]Curve, diag.List) {
	dir := DirIn(fsys)
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, yamldoc.Unreadable(dir, err)
	}
	var curves []Curve
	var findings diag.List
	for _, entry := range entries {
		name := entry.Name()
		if path.Ext(name) != ".yaml" || !strings.HasPrefix(name, prefix+"_") && !strings.HasPrefix(name, prefix+"-") {
			continue
		}
		file := path.Join(dir, name)
		root, faults := yamldoc.Read(fsys, file, diag.Error)
		findings = append(findings, faults...)
		if root == nil {
			continue
		}
		var checkpoints yamldoc.Ordered[yamldoc.Ordered[map[int]float64]]
		findings = append(findings, yamldoc.Decode(root.Without(noteKeys...), &checkpoints)...)
		for _, checkpoint := range checkpoints {
			for _, mode := range checkpoint.Value {
				curves = append(curves, Curve{file, mode.Key, mode.Value})
			}
		}
	}
	return curves, findings
}

// noteKeys say where a curve came from.
var noteKeys = []string{"_metadata", "collection", "source_run"}

// Values returns the distinct acceptance lengths, in rising order, that the
// curves have at a draft length, or at any if draft is 0.
func Values(curves []Curve, draft int) []float64 {
	var values []float64
	for _, curve := range curves {
		for length, value := range curve.Lengths {
			if length == cmp.Or(draft, length) && value > 0 { // a faulty value is left 0
				values = append(values, value)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// Same reports whether two acceptance lengths agree to the two decimals that
// the curves are given in.
func Same(a, b float64) bool { return math.Round(a*100) == math.Round(b*100) }
