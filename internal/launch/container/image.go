package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"infersweep/internal/recipe"
)

// Where a squash file is made.
const (
	OnSubmitHost = "submit-host"
	OnOneNode    = "compute"
	OnAllNodes   = "all-nodes"
	PreStaged    = "pre-staged" // by somebody else; it is only checked
	Unchecked    = "unchecked"
)

// Image is one image of a deployment, as a cluster gets it.
type Image struct {
	Name   string  `json:"name"`             // in a registry, or an absolute path
	Squash *Squash `json:"squash,omitempty"` // nil: the runtime takes Name itself
}

// Squash is the file that enroot turns an image into.
type Squash struct {
	File     string        `json:"file"`
	Lock     string        `json:"lock"`
	Import   string        `json:"import"`
	Patience time.Duration `json:"patience_ns"` // with another holder of the lock
}

// Supplied reports whether somebody else makes the file.
func (s *Squash) Supplied() bool { return s.Import == PreStaged || s.Import == Unchecked }

// Source is what the runtime is given.
func (i Image) Source() string {
	if i.Squash != nil {
		return i.Squash.File
	}
	return i.Name
}

// Pulls reports whether Fetch has anything to do for an image without a squash file.
func (r Runtime) Pulls() bool { return runtimes[r].command != nil }

// Fetch makes the image ready for the runtime on this machine, and tells say of anything slow.
func (i Image) Fetch(ctx context.Context, r Runtime, say func(string)) error {
	name := recipe.SlashedImage(i.Name)
	switch {
	case i.Squash != nil:
		return i.Squash.ensure(ctx, i.Name, say, []time.Duration{30 * time.Second, time.Minute})
	case filepath.IsAbs(i.Name):
		_, err := os.Stat(i.Name)
		return err
	case r == Apptainer: // it converts an image once, into its cache
		return run(ctx, nil, "apptainer", "exec", apptainerImage(i.Name), "true")
	case !r.Pulls() || run(ctx, nil, string(r), "image", "inspect", name) == nil:
		return nil
	}
	say("pulling " + name)
	return run(ctx, nil, string(r), "pull", "--quiet", name)
}

// ensure imports the image unless its file is sound. A file appears under its
// name only when whole, so one that is sound needs no lock.
func (s *Squash) ensure(ctx context.Context, image string, say func(string), pauses []time.Duration) error {
	if s.Import == Unchecked {
		return nil
	}
	if _, err := exec.LookPath("unsquashfs"); err != nil {
		return fmt.Errorf("checking %s: %w", s.File, err)
	}
	if err := checkSquash(ctx, s.File); err == nil {
		return nil
	} else if s.Import == PreStaged {
		return fmt.Errorf("the image %s is to be staged beforehand as %s: %w", image, s.File, err)
	}
	unlock, err := s.lock(ctx, say)
	if err != nil {
		return err
	}
	defer unlock()
	if checkSquash(ctx, s.File) == nil {
		return nil
	}
	say("importing " + image + " into " + s.File)
	for {
		err := s.importOnce(ctx, image)
		if err == nil || len(pauses) == 0 || ctx.Err() != nil || errors.Is(err, exec.ErrNotFound) {
			return err
		}
		say(fmt.Sprintf("trying again in %v: %v", pauses[0], err))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pauses[0]):
			pauses = pauses[1:]
		}
	}
}

func checkSquash(ctx context.Context, file string) error {
	if _, err := os.Stat(file); err != nil {
		return err
	}
	return run(ctx, nil, "unsquashfs", "-l", file)
}

func (s *Squash) importOnce(ctx context.Context, image string) error {
	// enroot's own folders are often another account's, or full of its leftovers.
	work, err := os.MkdirTemp("", "infersweep-enroot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	var env []string
	for _, name := range []string{"TEMP", "CACHE", "DATA", "RUNTIME"} {
		dir := filepath.Join(work, strings.ToLower(name))
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		env = append(env, "ENROOT_"+name+"_PATH="+dir)
	}
	partial := s.File + "." + filepath.Base(work)
	defer os.Remove(partial)
	if err := run(ctx, env, "enroot", "import", "-o", partial, "docker://"+enrootName(image)); err != nil {
		return err
	}
	if err := errors.Join(checkSquash(ctx, partial), os.Chmod(partial, 0o644)); err != nil {
		return err
	}
	return os.Rename(partial, s.File)
}

// lock takes the lock that InferenceX's launchers take too. They empty its
// file as they wait, so the holder's name is kept in another.
func (s *Squash) lock(ctx context.Context, say func(string)) (unlock func(), err error) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(s.File), 0o777), os.MkdirAll(filepath.Dir(s.Lock), 0o777)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.Lock, os.O_RDWR|os.O_CREATE, 0o666)
	if errors.Is(err, os.ErrPermission) {
		file, err = os.Open(s.Lock) // another account's
	}
	if err != nil {
		return nil, err
	}
	if err := s.await(ctx, file, say); err != nil {
		file.Close()
		return nil, err
	}
	host, _ := os.Hostname()
	holder := fmt.Sprintf("process %d of user %d on %s", os.Getpid(), os.Getuid(), host)
	_ = renameio.WriteFile(s.holderFile(), []byte(holder), 0o644, renameio.WithTempDir(filepath.Dir(s.Lock))) // only a courtesy
	return func() {
		_ = os.Remove(s.holderFile())
		file.Close()
	}, nil
}

func (s *Squash) await(ctx context.Context, file *os.File, say func(string)) error {
	const interval = 200 * time.Millisecond
	for began, told := time.Now(), false; ; told = true {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EWOULDBLOCK):
			return fmt.Errorf("locking %s: %w", s.Lock, err)
		case time.Since(began) >= s.Patience:
			return fmt.Errorf("after %v %s; lock-timeout-s allows more", s.Patience, s.holder())
		case !told:
			say("waiting: " + s.holder())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
}

func (s *Squash) holderFile() string { return s.Lock + ".holder" }

func (s *Squash) holder() string {
	who, _ := os.ReadFile(s.holderFile())
	info, err := os.Stat(s.holderFile())
	if err != nil {
		return s.Lock + " is held by a program that left no name"
	}
	return fmt.Sprintf("%s has been held for %v by %s", s.Lock, time.Since(info.ModTime()).Round(time.Second), who)
}

// run reports a failure with the end of what the program wrote to standard error.
func run(ctx context.Context, env []string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), &stderr, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); err != nil {
		text := strings.TrimSpace(stderr.String())
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, text[max(0, len(text)-1000):])
	}
	return nil
}
