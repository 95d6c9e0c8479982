package textfile

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func TestAStreamReadsAsTheWholeTextDoes(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(1, 2)), []string{"\r", "\n", "a", "é"}
	for range 30 {
		var built strings.Builder
		for range random.IntN(6000) {
			built.WriteString(parts[random.IntN(len(parts))])
		}
		text := built.String()
		wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, raw := range []string{text, "\ufeff" + text, wide} {
			for _, source := range []io.Reader{strings.NewReader(raw), iotest.OneByteReader(strings.NewReader(raw))} {
				if got, err := io.ReadAll(NewReader(source)); err != nil || string(got) != Newlines(text) {
					t.Fatalf("%.40q gave %.40q, %v", raw, got, err)
				}
			}
		}
	}
}
