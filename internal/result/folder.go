package result

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// ManifestFile is the commit record of a point's folder: a folder without one
// holds no point, whatever else lies in it.
const ManifestFile = "manifest.json"

const manifestFormat = 1

type manifest struct {
	Format int             `json:"format"`
	Files  []string        `json:"files"`
	Result json.RawMessage `json:"result"`
}

// WritePoint writes a point's folder: the load client's file unless b is nil,
// the aggregate row if the point is OK, and last the manifest. Upstream's tools
// take any aggregate row for a good point, so the others have none.
//
// A point that the folder already holds is replaced. A crash leaves that point,
// this one or none, never a mixture.
func WritePoint(dir string, r Result, b *Bench) error {
	if err := writePoint(dir, r, b); err != nil {
		return fmt.Errorf("writing the point in %s: %w", dir, err)
	}
	return nil
}

func writePoint(dir string, r Result, b *Bench) error {
	if err := r.Validate(); err != nil {
		return err
	}
	row, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	rawFile, rowFile := r.Name()+".json", "agg_"+r.Name()+".json"
	for _, stale := range []string{ManifestFile, rowFile, rawFile} {
		if err := os.Remove(filepath.Join(dir, stale)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	m := manifest{Format: manifestFormat, Files: []string{}, Result: row}
	if b != nil {
		raw, err := json.Marshal(b)
		if err != nil {
			return err
		}
		if err := writeAtomically(dir, rawFile, raw); err != nil {
			return err
		}
		m.Files = append(m.Files, rawFile)
	}
	if r.Replay != nil {
		if row, err = json.MarshalIndent(Aggregate(r), "", "  "); err != nil {
			return err
		}
		if err := writeAtomically(dir, rawFile, row); err != nil {
			return err
		}
		m.Files = append(m.Files, rawFile)
	}
	if r.Status == OK {
		if err := writeAtomically(dir, rowFile, row); err != nil {
			return err
		}
		m.Files = append(m.Files, rowFile)
	}
	record, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return writeAtomically(dir, ManifestFile, record)
}

func writeAtomically(dir, name string, data []byte) error {
	return renameio.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o666, renameio.WithTempDir(dir))
}

// ReadPoint reads the point in a folder. Where none was committed, the error
// is fs.ErrNotExist.
func ReadPoint(dir string) (Result, error) {
	path := filepath.Join(dir, ManifestFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return Result{}, err
	}
	var m manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return Result{}, fmt.Errorf("%s: %w", path, err)
	}
	if m.Format != manifestFormat {
		return Result{}, fmt.Errorf("%s: format %d, but this infersweep reads format %d", path, m.Format, manifestFormat)
	}
	var r Result
	if err := r.UnmarshalJSON(m.Result); err != nil {
		return Result{}, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// maxNameLength leaves room, within a file name's 255 bytes, for "agg_", the
// extension and a temporary file's suffix.
const maxNameLength = 200

// Name is the stem of the point's files, in the manner of upstream's. It is safe
// as a file name, but neither unique nor meant to be parsed.
func (l Labels) Name() string {
	t := l.Topology.Normal()
	sizes := func(r Role) string {
		return fmt.Sprintf("tp%d-pp%d-dcp%d-pcp%d-ep%d", cmp.Or(r.TP, r.GPUs), r.PP, r.DCP, r.PCP, r.EP)
	}
	role := func(r Role) string { return fmt.Sprintf("%s-dp%t-nw%d", sizes(r), r.DPAttention, r.Workers) }
	layout := fmt.Sprintf("%s-dpa%t", sizes(t.Prefill), t.Prefill.DPAttention)
	if t.Multinode {
		layout = "prefill-" + role(t.Prefill) + "_decode-" + role(t.Decode)
	}
	lengths := fmt.Sprintf("%d_%d", l.ISL, l.OSL)
	if l.Agentic() {
		lengths = "agentic"
	} else if l.ISL%1024 == 0 && l.OSL%1024 == 0 {
		lengths = fmt.Sprintf("%dk%dk", l.ISL/1024, l.OSL/1024)
	}
	name := fmt.Sprintf("%s_%s_%s_%s_%s_disagg-%t_spec-%s_conc%d_%s",
		cmp.Or(l.ModelPrefix, filepath.Base(l.Model)), lengths, l.Precision, l.Framework, layout,
		t.Disagg, cmp.Or(l.SpecDecoding, "none"), l.Conc, l.Hardware)
	name = strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' {
			return c
		}
		return '-'
	}, name)
	return strings.TrimLeft(name[:min(len(name), maxNameLength)], ".-")
}
