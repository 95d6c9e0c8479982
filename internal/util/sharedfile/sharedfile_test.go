package sharedfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestFilesTakeAfterTheirDirectory(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	writers := map[string]func(path, text string) error{
		"Ensure": func(path, text string) error {
			return Ensure(path, func(temporary string) error { return os.WriteFile(temporary, []byte(text), 0o600) })
		},
		"Replace": func(path, text string) error { return Replace(path, []byte(text)) },
	}
	wantText := map[string]string{"Ensure": "first", "Replace": "second"}
	for name, write := range writers {
		for dirMode, wantMode := range map[fs.FileMode]fs.FileMode{0o700: 0o600, 0o770: 0o660, 0o755: 0o644} {
			dir := directoryOfNobody(t, dirMode)
			path := filepath.Join(dir, "file")
			for _, text := range []string{"first", "second"} {
				if err := write(path, text); err != nil {
					t.Fatal(err)
				}
			}
			if text, _ := os.ReadFile(path); string(text) != wantText[name] {
				t.Errorf("%s left %q, want %q", name, text, wantText[name])
			}
			got, want := stat(t, path), stat(t, dir)
			if mode := fs.FileMode(got.Mode).Perm(); mode != wantMode || got.Uid != want.Uid || got.Gid != want.Gid {
				t.Errorf("%s made a file %v of %d:%d, want %v of %d:%d", name, mode, got.Uid, got.Gid, wantMode, want.Uid, want.Gid)
			}
			if entries, _ := os.ReadDir(dir); len(entries) != 1 {
				t.Errorf("%s left %v", name, entries)
			}
		}
	}
}

// directoryOfNobody gives the directory away if the test runs as root.
func directoryOfNobody(t *testing.T, mode fs.FileMode) string {
	t.Helper()
	const nobody = 65534
	dir := t.TempDir()
	if err := os.Chmod(dir, mode); err != nil {
		t.Fatal(err)
	}
	_ = os.Chown(dir, nobody, nobody)
	return dir
}

func stat(t *testing.T, path string) (info syscall.Stat_t) {
	t.Helper()
	if err := syscall.Stat(path, &info); err != nil {
		t.Fatal(err)
	}
	return info
}
