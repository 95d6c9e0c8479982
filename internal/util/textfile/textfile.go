// Package textfile reads the text files that users hand to napctl.
package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text, after Decode and Newlines. A file of more than
// limit bytes is an error. Every error names the file.
func Read(path string, limit int64) ([]byte, error) { return read(path, limit, false) }

// ReadUnzipped is Read for a file that may be gzipped, whatever its name. The
// limit holds both before and after unpacking.
func ReadUnzipped(path string, limit int64) ([]byte, error) { return read(path, limit, true) }

var gzipMagic = []byte{0x1f, 0x8b}

func read(path string, limit int64, unzip bool) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A pipe or a device has no size, and is read up to the limit.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
		return nil, &os.PathError{Op: "read", Path: path, Err: tooLarge("the file", limit)}
	}
	raw, err := readAll(file, limit, "the file")
	if err == nil && unzip && bytes.HasPrefix(raw, gzipMagic) {
		raw, err = gunzip(raw, limit)
	}
	if _, named := errors.AsType[*os.PathError](err); named {
		return nil, err
	} else if err != nil {
		return nil, &os.PathError{Op: "read", Path: path, Err: err}
	}
	text, err := Decode(raw)
	if err != nil {
		return nil, &os.PathError{Op: "decode", Path: path, Err: err}
	}
	if bytes.ContainsRune(text, '\r') {
		text = []byte(Newlines(string(text)))
	}
	return text, nil
}

// readAll joins its pieces only once it knows that they are within the limit, since that doubles the memory.
func readAll(r io.Reader, limit int64, what string) ([]byte, error) {
	const pieceBytes = 1 << 20
	var pieces [][]byte
	for left := limit + 1; left > 0; left -= pieceBytes {
		piece, err := io.ReadAll(io.LimitReader(r, min(left, pieceBytes)))
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
		if int64(len(piece)) < min(left, pieceBytes) {
			return bytes.Join(pieces, nil), nil
		}
	}
	return nil, tooLarge(what, limit)
}

func gunzip(packed []byte, limit int64) ([]byte, error) {
	var raw []byte
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		raw, err = readAll(reader, limit, "its content")
	}
	if err != nil {
		return nil, fmt.Errorf("the file cannot be unpacked with gzip: %w", err)
	}
	return raw, nil
}

// Decode drops a byte-order mark, and turns UTF-16 that has one into UTF-8.
// Other bytes pass unchanged, so that a parser can point at one that is not
// UTF-8 where a replacement character would quietly alter a name or a password.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

var (
	// The first is what Windows makes of a program that writes CRLF itself.
	lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")
	// strayReturns are what paste or awk leaves when it adds a column to a file from Windows.
	strayReturns = strings.NewReplacer("\r,", ",", "\r;", ";", "\r\t", "\t", "\r|", "|")
)

// Newlines makes every line end in a line feed alone.
func Newlines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	if strings.Contains(strings.TrimRight(text, "\n"), "\n") {
		text = strayReturns.Replace(text)
	}
	return lineEnds.Replace(text)
}

// InDir returns a path that a user wrote, which starts at dir if it is relative.
func InDir(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Same reports whether two paths lead to one file, which exists.
func Same(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

func tooLarge(what string, limit int64) error {
	const mebibyte = 1 << 20
	if limit%mebibyte == 0 {
		return fmt.Errorf("%s is larger than the limit of %d MiB", what, limit/mebibyte)
	}
	return fmt.Errorf("%s is larger than the limit of %d bytes", what, limit)
}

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
