package state

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
)

// ReadExport reads a file that Export wrote, in this version or an earlier one.
// It checks the whole file, and refuses whatever it does not fully understand.
//
// The journal may be of any size, and the rest of at most 1 GiB. The journal
// stays on disk: the result's Journal reads the file again, or a temporary copy
// if path is a pipe. That file is open until the result is garbage collected.
func ReadExport(path string) (*Export, error) { return readExport(path, maxExportPart) }

func readExport(path string, limit int) (*Export, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	first, again := rereadable(file)
	sum := crc32.NewIEEE()
	document, err := newExportScanner(path, io.TeeReader(first, sum), limit).scan(func(Entry) error { return nil })
	if err != nil || document.JournalField == nil {
		_ = file.Close() // It was only read.
	}
	if err != nil {
		return nil, err
	}
	if document.JournalField != nil {
		document.Journal = sequence(exportFile{path, limit, again, sum.Sum32()}.eachEntry)
	}
	return &document.Export, nil
}

// exportFile is an export that has been checked.
type exportFile struct {
	path     string
	limit    int
	rewind   func() (io.Reader, error)
	checksum uint32
}

func (f exportFile) eachEntry(visit func(Entry) error) error {
	raw, err := f.rewind()
	if err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	if _, err := newExportScanner(f.path, io.TeeReader(raw, sum), f.limit).scan(visit); err != nil {
		return err
	}
	if sum.Sum32() != f.checksum {
		return fmt.Errorf("%s changed while it was being read: run the command again", f.path)
	}
	return nil
}

// rereadable returns a reader of file, and a way to the same bytes again once that reader has ended.
func rereadable(file *os.File) (first io.Reader, again func() (io.Reader, error)) {
	info, err := file.Stat()
	start, seekErr := file.Seek(0, io.SeekCurrent) // On some systems /dev/stdin shares its position.
	if err == nil && seekErr == nil && info.Mode().IsRegular() {
		return file, func() (io.Reader, error) { return io.NewSectionReader(file, start, math.MaxInt64-start), nil }
	}
	s := newSpool(file)
	return s, s.replay
}

// spool reads a pipe, and keeps a compressed copy in a temporary file that has no name.
// A failure to keep the copy is reported only by replay, which a caller with no use for the journal never calls.
type spool struct {
	pipe   *os.File
	file   *os.File
	buffer *bufio.Writer
	packer *gzip.Writer
	err    error
}

func newSpool(pipe *os.File) *spool {
	s := &spool{pipe: pipe}
	s.file, s.err = os.CreateTemp("", "napctl-export-")
	if s.err == nil {
		s.buffer = bufio.NewWriterSize(s.file, bufferBytes)
		s.packer, _ = gzip.NewWriterLevel(s.buffer, gzip.BestSpeed) // It fails only on a level that does not exist.
		s.err = os.Remove(s.file.Name())
	}
	return s
}

func (s *spool) Read(p []byte) (int, error) {
	n, err := s.pipe.Read(p)
	if s.err == nil && n > 0 {
		_, s.err = s.packer.Write(p[:n])
	}
	if s.err == nil && errors.Is(err, io.EOF) {
		s.err = errors.Join(s.packer.Close(), s.buffer.Flush())
	}
	return n, err
}

func (s *spool) replay() (io.Reader, error) {
	if s.err != nil {
		return nil, fmt.Errorf("cannot keep a temporary copy of %s: %w. Set TMPDIR to a directory with room, or import from a file", s.pipe.Name(), s.err)
	}
	return gzip.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64))
}
