package textfile

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadUnzipped(t *testing.T) {
	pack := func(text string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(text))
		w.Close()
		return packed.Bytes()
	}
	for _, c := range []struct {
		name        string
		content     []byte
		want, fault string
	}{
		{"plain", []byte("a"), "a", ""},
		{"packed with a byte-order mark", pack("\uFEFFa"), "a", ""},
		{"cut short", pack("abcdef")[:15], "", "cannot be unpacked with gzip: unexpected EOF"},
		{"too large once unpacked", pack(strings.Repeat("a", 101)), "", "its content is larger than the limit of 100 bytes"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "f")
			if err := os.WriteFile(path, c.content, 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := ReadUnzipped(path, 100)
			if string(got) != c.want || (err == nil) != (c.fault == "") {
				t.Fatalf("got %q, %v", got, err)
			}
			if err != nil && (!strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), c.fault)) {
				t.Errorf("got %v, want the path and %q", err, c.fault)
			}
		})
	}
}
