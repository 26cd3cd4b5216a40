package step

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"infersweep/internal/testenv"
)

func TestRootsFilesGoBackToTheFoldersOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "needs root, to change owners")
	}
	const user, colleague = 4001, 4002
	top := t.TempDir()
	testenv.WriteFiles(t, top, map[string]string{"logs/deep/made": "", "logs/theirs": "", "outside": "", "logs/link": "-> ../outside"})
	if os.Chown(filepath.Join(top, "logs"), user, user) != nil || os.Chown(filepath.Join(top, "logs/theirs"), colleague, colleague) != nil {
		t.Fatal("cannot change owners")
	}
	handBack(filepath.Join(top, "logs"))
	for name, want := range map[string]uint32{"logs/deep": user, "logs/deep/made": user, "logs/link": user, "logs/theirs": colleague, "outside": 0} {
		if info, err := os.Lstat(filepath.Join(top, name)); err != nil || info.Sys().(*syscall.Stat_t).Uid != want {
			t.Errorf("%s does not belong to %d (%v)", name, want, err)
		}
	}
}
