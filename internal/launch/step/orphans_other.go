//go:build !linux

package step

import "syscall"

// Only Linux lets a process adopt orphans. Elsewhere a step reaches the
// program's process group and no further.

func adoptOrphans() error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func straysOutside(int) []int { return nil }
