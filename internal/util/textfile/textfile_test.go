package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRead(t *testing.T) {
	for raw, want := range map[string]string{
		"":                      "",
		"né":                    "né",
		"\xef\xbb\xbfné":        "né",
		"\xff\xfen\x00\xe9\x00": "né",
		"\xfe\xff\x00n\x00\xe9": "né",
		"a\r\nb\rc":             "a\nb\nc",
		"a\r\r\n":               "a\n",
		"n\xe9":                 "n\xe9",
	} {
		if got, err := Read(write(t, raw), 6); err != nil || string(got) != want {
			t.Errorf("%q gave %q, %v", raw, got, err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	path := write(t, "1234567")
	if _, err := Read(path, 6); err == nil || err.Error() != "read "+path+": the file is larger than the limit of 6 bytes" {
		t.Errorf("a long file gave %v", err)
	}
	if _, err := Read("/dev/zero", 1<<20); err == nil || err.Error() != "read /dev/zero: the file is larger than the limit of 1 MiB" {
		t.Errorf("a file with no end gave %v", err)
	}
	if _, err := Read(path+"x", 6); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}
