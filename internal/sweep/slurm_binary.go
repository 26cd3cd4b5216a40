package sweep

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"infersweep/internal/cluster"
	"infersweep/internal/job"
)

// architectures describes each arch of a cluster's record.
var architectures = map[string]struct {
	machine elf.Machine
	goarch  string
}{"x86_64": {elf.EM_X86_64, "amd64"}, "aarch64": {elf.EM_AARCH64, "arm64"}}

// nodeBinary returns the path of a build of infersweep that the nodes can run.
func (s *Slurm) nodeBinary() (string, error) {
	path := cmp.Or(cluster.Home(s.Record.Slurm.Binary), s.Self)
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Root, path)
	}
	arch := architectures[s.Arch()]
	file, err := elf.Open(path)
	if err == nil {
		defer file.Close()
		if file.Machine == arch.machine {
			return path, nil
		}
		err = fmt.Errorf("it is built for %v", file.Machine)
	}
	return "", fmt.Errorf("the nodes of %s are %s and cannot run %s: %w; build one with CGO_ENABLED=0 GOOS=linux GOARCH=%s, and name it as slurm.binary in the cluster's record",
		s.ID, s.Arch(), path, err, arch.goarch)
}

// install has the jobs use the nodes' binary.
func (s *Slurm) install(store string, jobs []*job.Spec) error {
	if s.binary == "" {
		return nil // the jobs were read back, and have theirs
	}
	path, err := s.installBinary(store)
	for _, spec := range jobs {
		for _, part := range []*job.Spec{spec, spec.Baseline} {
			if part != nil && !submits(part) { // such a script runs on this host
				part.Launch.Self = path
			}
		}
	}
	return err
}

// installBinary copies the nodes' binary into the store, which they see, and
// returns its path. Named by its contents, it outlasts an upgrade of the original.
func (s *Slurm) installBinary(store string) (string, error) {
	program, err := os.ReadFile(s.binary)
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(filepath.Join(store, "bin", fmt.Sprintf("%.8x", sha256.Sum256(program))))
	path := filepath.Join(dir, "infersweep")
	if _, absent := os.Stat(path); err != nil || absent == nil {
		return path, err
	}
	return path, cmp.Or(os.MkdirAll(dir, 0o777), renameio.WriteFile(path, program, 0o777, renameio.WithTempDir(dir)))
}
