package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"infersweep/internal/result"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func networked(is bool) func(string) (bool, error) {
	return func(string) (bool, error) { return is, nil }
}

func newStore(tb testing.TB) *Store {
	s := must(Open(tb.Context(), filepath.Join(tb.TempDir(), "a store?#%20")))
	tb.Cleanup(func() { must(0, s.Close()) })
	return s
}

// point ends at the given second, which is also its throughput, so a test can tell measurements apart.
func point(conc, second int, edits ...func(*result.Result)) result.Result {
	r := result.Result{
		Labels: result.Labels{
			Config: "wren-k1", ModelPrefix: "wren", Hardware: "k1", Framework: "vllm", Precision: "fp8", ISL: 1024, OSL: 128,
			Conc: conc, Topology: result.Topology{Prefill: result.Role{TP: 2, GPUs: 2}},
		},
		Status: result.OK, Metrics: result.Metrics{result.TputPerGPU: float64(second)},
	}
	r.End = time.Unix(int64(second), 0)
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func addRun(t *testing.T, s *Store, points ...result.Result) *Run {
	run := must(s.Begin(t.Context()))
	for _, p := range points {
		must(0, run.Add(t.Context(), run.Dir, p))
	}
	return run
}

func expectNewest(t *testing.T, s *Store, f Filter, want ...int) {
	t.Helper()
	var got []int
	for _, p := range must(s.Newest(t.Context(), f)) {
		got = append(got, int(p.Metrics[result.TputPerGPU]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v gives the measurements %v, want %v", f, got, want)
	}
}

func scalar(s *Store, query string) (value string) {
	must(0, s.db.QueryRow(query).Scan(&value))
	return value
}

func TestNarrowRunReplacesOnlyItsOwnGoodPoints(t *testing.T) {
	s := newStore(t)
	wide := addRun(t, s, point(1, 10), point(2, 11), point(4, 12), point(8, 13))
	narrow := addRun(t, s, point(2, 20), point(2, 21),
		point(4, 22, func(r *result.Result) { r.Status = result.Failed }),
		point(8, 23, func(r *result.Result) { r.Status = result.Partial }))
	addRun(t, s, point(1, 5)) // added last, but measured first
	expectNewest(t, s, Filter{}, 10, 12, 13, 21)
	expectNewest(t, s, Filter{Run: wide.ID}, 10, 11, 12, 13)
	expectNewest(t, s, Filter{Run: narrow.ID}, 21)
	if _, err := s.Newest(t.Context(), Filter{Run: "nope"}); !errors.Is(err, ErrUnknownRun) {
		t.Errorf("an unknown run gives %v", err)
	}
}

func TestWhatReplacesAPoint(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*result.Result)
		want []int
	}{
		"image":     {func(r *result.Result) { r.Image = "v2" }, []int{2}},
		"spelling":  {func(r *result.Result) { r.Topology.Prefill.PP, r.SpecDecoding = 1, "none" }, []int{2}},
		"cluster":   {func(r *result.Result) { r.Cluster = "b" }, []int{1, 2}},
		"simulated": {func(r *result.Result) { r.Marks = result.Marks{{Kind: result.MarkSimulated}} }, []int{1, 2}},
		"topology":  {func(r *result.Result) { r.Topology.Prefill.EP = 2 }, []int{1, 2}},
		"variant":   {func(r *result.Result) { r.Variant = "b" }, []int{1, 2}},
		"config":    {func(r *result.Result) { r.Config = "b" }, []int{1, 2}},
		"load":      {func(r *result.Result) { r.Load = "rate 2/s" }, []int{1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			addRun(t, s, point(4, 1), point(4, 2, c.edit))
			expectNewest(t, s, Filter{}, c.want...)
		})
	}
}

func TestFilters(t *testing.T) {
	s := newStore(t)
	addRun(t, s, point(1, 1),
		point(1, 2, func(r *result.Result) { r.Hardware, r.ISL = "K2", 8192 }),
		point(1, 3, func(r *result.Result) { r.ModelPrefix, r.Model, r.Precision = "", "o'wl", "fp4" }))
	expectNewest(t, s, Filter{Hardware: []string{"k2", "k9"}}, 2)
	expectNewest(t, s, Filter{Models: []string{"o'wl"}, Precisions: []string{"FP4"}}, 3)
	expectNewest(t, s, Filter{Frameworks: []string{"vllm"}, ISLs: []int{1024}, OSLs: []int{128}}, 1, 3)
	expectNewest(t, s, Filter{Models: []string{"wren"}, OSLs: []int{1}})
}

func TestRunKeepsItsPointsOnceAndThroughCtrlC(t *testing.T) {
	s := newStore(t)
	run := addRun(t, s, point(1, 1), point(1, 1))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(0, errors.Join(run.Add(ctx, filepath.Join(run.Dir, "p"), point(2, 2)), run.Finish(ctx, Interrupted)))
	got := scalar(s, "SELECT count(*) || ' ' || state || ' ' || max(folder) FROM points, runs")
	if want := "2 interrupted runs/" + run.ID + "/p"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunsOfOneInstantGetIDsInOrder(t *testing.T) {
	s, now := newStore(t), time.Date(2031, 5, 6, 7, 8, 9, 999e6, time.UTC)
	first, second := must(s.begin(t.Context(), now)), must(s.begin(t.Context(), now))
	if first.ID != "20310506-070809-999" || second.ID != "20310506-070810-000" {
		t.Errorf("ids %s and %s", first.ID, second.ID)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "deeper")} {
		if _, err := OpenExisting(t.Context(), path); !errors.Is(err, ErrAbsent) || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("%s: error %v, files %v", path, err, must(os.ReadDir(dir)))
		}
	}
}

func TestForeignDatabaseIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, databaseFile)
	s := must(Open(t.Context(), dir))
	must(s.db.Exec("PRAGMA user_version = 99"))
	must(0, s.Close())
	for content, want := range map[string]string{
		string(must(os.ReadFile(path))):   "a newer infersweep wrote it (format 99",
		strings.Repeat("some text\n", 99): "not a database",
	} {
		must(0, os.WriteFile(path, []byte(content), 0o666))
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if string(must(os.ReadFile(path))) != content {
			t.Error("the file was changed")
		}
	}
}

func TestNetworkStoreAdmitsOneHost(t *testing.T) {
	dir := t.TempDir()
	must(0, must(Open(t.Context(), dir)).Close()) // as if made on a local disk and copied
	claims := filepath.Join(dir, lockFolder)
	must(0, os.Mkdir(claims, 0o777))
	foreign := filepath.Join(claims, "login-2@4711@1")
	dead := filepath.Join(claims, must(os.Hostname())+"@2147483647@1")
	must(0, errors.Join(os.WriteFile(foreign, nil, 0o666), os.WriteFile(dead, nil, 0o666)))

	_, err := open(t.Context(), dir, networked(true))
	if err == nil || !strings.Contains(err.Error(), "process 4711 on host login-2") || !strings.Contains(err.Error(), foreign) {
		t.Fatalf("got %v", err)
	}
	must(0, os.Remove(foreign))
	s := must(open(t.Context(), dir, networked(true)))
	if mode := scalar(s, "PRAGMA journal_mode"); mode != "delete" {
		t.Errorf("journal mode %s", mode)
	}
	if err := checkHolders(claims, "login-2"); err == nil {
		t.Error("another host is admitted while this one has the store")
	}
	must(0, s.Close())
	if left := must(os.ReadDir(claims)); len(left) > 0 {
		t.Errorf("claims left behind: %v", left)
	}
}

// The writers are this test, run again as processes that all find no store.
func TestProcessesShareAStore(t *testing.T) {
	const writers, each = 4, 10
	if dir := os.Getenv("STORE_TEST_DIR"); dir != "" {
		s := must(open(t.Context(), dir, networked(filepath.Base(dir) == "network")))
		run := must(s.Begin(t.Context()))
		for conc := range each {
			must(0, run.Add(t.Context(), run.Dir, point(conc+1, 1, func(r *result.Result) { r.Config = strconv.Itoa(os.Getpid()) })))
			must(s.Newest(t.Context(), Filter{}))
		}
		must(0, s.Close())
		return
	}
	for _, kind := range []string{"local", "network"} {
		dir := filepath.Join(t.TempDir(), kind)
		must(0, os.Mkdir(dir, 0o777))
		failures := make(chan error)
		for range writers {
			go func() {
				cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
				cmd.Env = append(os.Environ(), "STORE_TEST_DIR="+dir)
				out, err := cmd.CombinedOutput()
				if err != nil {
					err = fmt.Errorf("%w: %s", err, out)
				}
				failures <- err
			}()
		}
		for range writers {
			if err := <-failures; err != nil {
				t.Errorf("%s: %v", kind, err)
			}
		}
		s := must(OpenExisting(t.Context(), dir))
		if n := len(must(s.Newest(t.Context(), Filter{}))); n != writers*each {
			t.Errorf("%s: %d points, want %d", kind, n, writers*each)
		}
		must(0, s.Close())
	}
}
