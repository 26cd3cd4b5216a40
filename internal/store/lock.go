package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const lockFolder = "holders"

// hostLock is the path of this process's claim on a store on a network file
// system, or empty.
//
// File locks there may bind one host only (Lustre's localflock, NFS's nolock),
// so hosts exclude each other by plain files: each process first leaves its own,
// named HOST@PID@RANDOM, and then looks for another host's. Of two hosts that
// come at once, at least one sees the other.
type hostLock string

// lockHost admits this host to the store in dir, unless another has it. A user
// who cannot write there leaves no claim, and can do no harm either.
func lockHost(dir string, writable bool) (hostLock, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(dir, lockFolder)
	var lock hostLock
	if writable {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return "", err
		}
		claim, err := os.CreateTemp(folder, fmt.Sprintf("%s@%d@", host, os.Getpid()))
		if err != nil {
			return "", err
		}
		lock = hostLock(claim.Name())
		if err := claim.Close(); err != nil {
			return lock, err
		}
	}
	return lock, checkHolders(folder, host)
}

// checkHolders fails on another host's claim, and clears those that this host's
// dead processes left.
func checkHolders(folder, self string) error {
	claims, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var held error
	for _, claim := range claims {
		parts := strings.Split(claim.Name(), "@")
		if len(parts) != 3 {
			continue
		}
		path := filepath.Join(folder, claim.Name())
		pid, err := strconv.Atoi(parts[1])
		switch {
		case err != nil:
		case parts[0] != self:
			held = fmt.Errorf("in use by process %d on host %s, and a store on a network file system admits one host at a time: "+
				"work on that host, or if the process is gone, delete %s", pid, parts[0], path)
		case errors.Is(unix.Kill(pid, 0), unix.ESRCH):
			_ = os.Remove(path) // it hinders only other hosts, whose message says how to clear it
		}
	}
	return held
}

func (l hostLock) release() error {
	if l == "" {
		return nil
	}
	return os.Remove(string(l))
}
