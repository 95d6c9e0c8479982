package server

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestATokenFileFromWindowsKeepsItsFirstName(t *testing.T) {
	const secret = "01234567890123456789"
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte("\ufeffalice viewer "+secret+"\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []token{{identity{"alice", viewer}, sha256.Sum256([]byte(secret))}}
	if got, err := readTokens(path); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := readTokens("/dev/zero"); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("a file with no end gave %v", err)
	}
}
