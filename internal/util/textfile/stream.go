package textfile

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader is for a file that is too long to hold in memory. It decodes as
// Decode does, and makes every line end in a line feed alone.
func NewReader(raw io.Reader) io.Reader {
	return transform.NewReader(raw, transform.Chain(unicode.BOMOverride(transform.Nop), lineFeeds{}))
}

// lineFeeds does to a stream what lineEnds does to a string.
type lineFeeds struct{ transform.NopResetter }

func (lineFeeds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const longest = "\r\r\n"
	for read < len(src) {
		rest := src[read:]
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		if rest[0] != '\r' {
			plain, _, _ := bytes.Cut(rest, []byte("\r"))
			n := copy(dst[written:], plain)
			written, read = written+n, read+n
			continue
		}
		switch {
		case bytes.HasPrefix(rest, []byte(longest)):
			read += len(longest)
		case bytes.HasPrefix(rest, []byte("\r\n")):
			read += len("\r\n")
		case !atEOF && bytes.HasPrefix([]byte(longest), rest):
			return written, read, transform.ErrShortSrc
		default:
			read++
		}
		dst[written] = '\n'
		written++
	}
	return written, read, nil
}
