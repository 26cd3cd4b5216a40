package container

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"infersweep/internal/testenv"
)

// enrootDouble makes a real squash file, after as many broken ones as the file "failures" has lines.
const enrootDouble = `#!/bin/sh
cd "$(dirname "$0")"
[ "$1 $2" = "import -o" ] && [ ! -e "$3" ] && [ -d "$ENROOT_CACHE_PATH" ] && [ -d "$ENROOT_TEMP_PATH" ] || exit 9
echo "$4" >> calls
if [ "$(wc -l < calls)" -le "$(wc -l < failures)" ]; then echo half > "$3"; echo "connection reset" >&2; exit 1; fi
umask 077; mksquashfs failures "$3" -quiet
`

// newSquash returns a file that is yet to be imported, and what counts the imports.
func newSquash(t *testing.T, failures int) (s *Squash, calls func() []string) {
	testenv.Program(t, "mksquashfs")
	bin := t.TempDir()
	testenv.WriteFiles(t, bin, map[string]string{"enroot": enrootDouble, "failures": strings.Repeat("\n", failures)})
	if err := os.Chmod(filepath.Join(bin, "enroot"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	file := filepath.Join(t.TempDir(), "squash", "image.sqsh")
	return &Squash{File: file, Lock: file + ".lock", Import: OnOneNode, Patience: time.Minute}, func() []string {
		text, _ := os.ReadFile(filepath.Join(bin, "calls"))
		return strings.Fields(string(text))
	}
}

func quiet(string) {}

func TestManyJobsImportAnImageOnce(t *testing.T) {
	s, calls := newSquash(t, 0)
	testenv.WriteFiles(t, filepath.Dir(s.File), map[string]string{"image.sqsh": "left by an import that was killed"})
	var jobs sync.WaitGroup
	for range 4 {
		jobs.Go(func() {
			if err := (Image{"r.example/a:1", s}).Fetch(t.Context(), Pyxis, quiet); err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()
	if info, err := os.Stat(s.File); err != nil || info.Mode() != 0o644 || strings.Join(calls(), " ") != "docker://r.example#a:1" {
		t.Errorf("file %v, error %v, imports %v", info, err, calls())
	}
}

func TestAnImportIsTriedThreeTimesAndLeavesNothingHalfDone(t *testing.T) {
	s, calls := newSquash(t, 5)
	err := s.ensure(t.Context(), "a", quiet, []time.Duration{0, 0})
	left, _ := filepath.Glob(s.File + "*")
	if err == nil || !strings.Contains(err.Error(), "connection reset") || len(calls()) != 3 || len(left) != 1 || left[0] != s.Lock {
		t.Errorf("error %v, imports %v, files %v", err, calls(), left)
	}
	if err := s.ensure(t.Context(), "a", quiet, []time.Duration{0, 0}); err != nil || len(calls()) != 6 {
		t.Errorf("error %v, imports %v", err, calls())
	}
}

func TestWhoHoldsTheLockIsSaid(t *testing.T) {
	s, calls := newSquash(t, 0)
	unlock, err := s.lock(t.Context(), quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	host, _ := os.Hostname()
	ctx, cancel := context.WithCancel(t.Context())
	var said string
	if err := s.ensure(ctx, "a", func(text string) { said = text; cancel() }, nil); err == nil || !strings.Contains(said, "has been held for") {
		t.Errorf("error %v after saying %q", err, said)
	}
	s.Patience = 0
	if err := s.ensure(t.Context(), "a", quiet, nil); err == nil || !strings.Contains(err.Error(), " on "+host) || len(calls()) > 0 {
		t.Errorf("error %v, imports %v", err, calls())
	}
	if _, err := os.Stat(s.Lock); err != nil {
		t.Errorf("a live holder's file was removed: %v", err)
	}
}

func TestAStagedImageIsNeverImported(t *testing.T) {
	s, calls := newSquash(t, 0)
	s.Import = PreStaged
	staged := s.ensure(t.Context(), "a", quiet, nil)
	s.Import = Unchecked
	if unchecked := s.ensure(t.Context(), "a", quiet, nil); staged == nil || unchecked != nil || len(calls()) > 0 {
		t.Errorf("pre-staged: %v; unchecked: %v; imports %v", staged, unchecked, calls())
	}
}
