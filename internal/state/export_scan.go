package state

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"strings"

	"github.com/napctl/napctl/internal/util/textfile"
)

const (
	bufferBytes = 64 << 10
	// maxExportPart limits what is held in memory: all of an export but its journal, or one entry.
	// It is room for a million nodes.
	maxExportPart = 1 << 30
	// A long file is checked when it reaches firstCheck bytes, and again each time that it has
	// grown by checkFactor. So a file of another kind is refused long before maxExportPart.
	firstCheck, checkFactor = 64 << 10, 16
	// A check takes several times the room of its text, so there is none after lastCheck bytes.
	lastCheck = kindWithin
	// A text that outgrows roomAtOnce is given room for the most that it may come to, which takes no memory
	// until it is filled. Growing step by step would leave several copies behind.
	roomAtOnce = 128 << 20
	// kindWithin is how soon an export must name its kind, not counting its journal.
	kindWithin = 16 << 20

	outsideJournal = "the text outside the journal"
)

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", what, limit>>20)
}

// exportScanner reads an export in one pass. It parses the journal's entries and the chunks one
// at a time, and keeps the rest of the text to be parsed whole. It follows only
// strings and brackets, and leaves it to encoding/json to find mistakes.
type exportScanner struct {
	path  string
	in    *bufio.Reader
	limit int

	// depth counts the open brackets and braces.
	depth             int
	inString, escaped bool

	// rest is the text so far, with "[]" for each streamed list.
	rest []byte
	// listLines has, by the place in rest where a list's items were, the number of lines that they took.
	listLines map[int]int
}

// exportVisitor is given the items of an export's streamed lists. A nil function ignores them.
type exportVisitor struct {
	entry func(Entry) error
	chunk func(Chunk) error
}

func newExportScanner(path string, raw io.Reader, limit int) *exportScanner {
	return &exportScanner{path: path, in: bufio.NewReaderSize(textfile.NewReader(raw), bufferBytes), limit: limit, listLines: map[int]int{}}
}

// scan visits each entry of the journal and each chunk, and returns the export without them.
// An error from visit is returned as it is, and every other error names the file.
func (s *exportScanner) scan(visit exportVisitor) (*exportDocument, error) {
	for nextCheck := firstCheck; ; {
		found, err := s.readUntil(&s.rest, min(nextCheck, s.limit+1), func(b byte) bool { return b == '[' && s.depth == 2 })
		switch {
		case errors.Is(err, io.EOF):
			document, err := parseExport(s.rest)
			return document, s.locate(err)
		case err != nil:
			return nil, err
		case len(s.rest) > s.limit:
			return nil, s.locate(cmp.Or(checkExportBeginning(s.rest[:min(len(s.rest), lastCheck)]), tooLarge(outsideJournal, s.limit)))
		case found && opensList(s.rest, journalField):
			err = scanList(s, journalField, checkEntry, visit.entry)
		case found && opensList(s.rest, chunksField):
			err = scanList(s, chunksField, checkChunk, visit.chunk)
		case len(s.rest) >= nextCheck:
			err, nextCheck = s.locate(checkExportBeginning(s.rest)), s.checkAfter(nextCheck)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *exportScanner) checkAfter(size int) int {
	if size >= lastCheck {
		return s.limit + 1
	}
	return size * checkFactor
}

// readUntil appends to text up to and including a byte outside of strings that
// ends accepts, or else until text has size bytes.
func (s *exportScanner) readUntil(text *[]byte, size int, ends func(byte) bool) (found bool, _ error) {
	for !found && len(*text) < size {
		if _, err := s.in.Peek(1); err != nil {
			return false, err
		}
		buffered, _ := s.in.Peek(min(s.in.Buffered(), size-len(*text)))
		n := 0
		for ; n < len(buffered) && !found; n++ {
			found = s.follow(buffered[n]) && ends(buffered[n])
		}
		if len(*text)+n > max(cap(*text), roomAtOnce) {
			*text = append(make([]byte, 0, size), *text...)
		}
		*text = append(*text, buffered[:n]...)
		_, _ = s.in.Discard(n) // The bytes are in the buffer.
	}
	return found, nil
}

// follow takes account of the next byte, and reports whether it is a bracket, a brace or a comma of the JSON.
func (s *exportScanner) follow(b byte) bool {
	switch {
	case s.escaped:
		s.escaped = false
	case b == '"':
		s.inString = !s.inString
	case s.inString:
		s.escaped = b == '\\'
	case b == '[' || b == '{':
		s.depth++
		return true
	case b == ']' || b == '}':
		s.depth--
		return true
	case b == ',':
		return true
	}
	return false
}

// opensList reports whether text ends in `"FIELD": [`, in any spelling that encoding/json takes for it.
func opensList(text []byte, field string) bool {
	text, isMember := bytes.CutSuffix(bytes.TrimSpace(text[:len(text)-1]), []byte(":"))
	text = bytes.TrimSpace(text)
	opening := bytes.LastIndexByte(bytes.TrimSuffix(text, []byte(`"`)), '"')
	var key string
	return isMember && opening >= 0 && json.Unmarshal(text[opening:], &key) == nil && strings.EqualFold(key, field)
}

// scanList reads from just after a list's opening bracket to its closing one.
func scanList[T any](s *exportScanner, field string, check func(int, T) error, visit func(T) error) error {
	var text []byte
	for i := 0; s.depth > 1; i++ {
		var err error
		if text, err = s.readItem(text[:0]); err != nil {
			return err
		}
		if isEmpty := i == 0 && string(bytes.Trim(text, jsonSpace)) == "]"; !isEmpty {
			item, err := parseListed[T](text, field)
			if errors.Is(err, errCutShort) && len(text) > s.limit {
				err = tooLarge(fmt.Sprintf("%s[%d]", field, i), s.limit)
			}
			if err := cmp.Or(err, check(i, item)); err != nil {
				return s.locateInList(text, err)
			}
			if visit != nil {
				if err := visit(item); err != nil {
					return err
				}
			}
		}
		s.listLines[len(s.rest)] += countLines(text)
	}
	s.rest = append(s.rest, ']')
	return nil
}

// readItem reads an item of a list and the comma or bracket after it. It stops sooner
// at the end of the file, past the limit, or in a long text that is not JSON.
func (s *exportScanner) readItem(text []byte) ([]byte, error) {
	for nextCheck := firstCheck; ; nextCheck = s.checkAfter(nextCheck) {
		found, err := s.readUntil(&text, min(nextCheck, s.limit+1), func(b byte) bool { return b == ',' && s.depth == 2 || s.depth < 2 })
		switch {
		case found || errors.Is(err, io.EOF):
			return text, nil
		case err != nil:
			return nil, err
		case len(text) > s.limit || errors.As(json.NewDecoder(bytes.NewReader(text)).Decode(&json.RawMessage{}), new(*json.SyntaxError)):
			return text, nil
		}
	}
}

// locateInList places on its line a mistake in the item that readItem has read.
func (s *exportScanner) locateInList(text []byte, err error) error {
	// A mistake before the list, or a newer format, may be the true cause.
	if err := checkExportHeader(append(s.rest, "]}"...), assumedHeader()); err != nil {
		return s.locate(err)
	}
	offset := int64(len(text) - len(bytes.TrimLeft(text, jsonSpace)))
	if placed, ok := errors.AsType[*offsetError](err); ok {
		offset = placed.offset
	}
	return fmt.Errorf("%s:%d: %w", s.path, s.lineAt(int64(len(s.rest)))+countLines(text[:offset]), err)
}

// locate names the file in an error about rest, and the line if the error has an offset.
func (s *exportScanner) locate(err error) error {
	if err == nil {
		return nil
	}
	placed, ok := errors.AsType[*offsetError](err)
	if !ok {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return fmt.Errorf("%s:%d: %w", s.path, s.lineAt(placed.offset), err)
}

// lineAt returns the line of the file that has an offset in rest.
func (s *exportScanner) lineAt(offset int64) int {
	line := 1 + countLines(s.rest[:min(offset, int64(len(s.rest)))])
	for at, lines := range s.listLines {
		if offset >= int64(at) {
			line += lines
		}
	}
	return line
}

const jsonSpace = " \t\r\n"

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// ReadExport reads a file that Export wrote, in this version or an earlier one.
// It checks the whole file, and refuses whatever it does not fully understand.
//
// The journal and the chunks may be of any size, and the rest of at most 1 GiB. They
// stay on disk: the result's Journal and Chunks read the file again, or a temporary copy
// if path is a pipe. That file is open until the result is garbage collected.
func ReadExport(path string) (*Export, error) { return readExport(path, maxExportPart) }

func readExport(path string, limit int) (*Export, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	first, again := rereadable(file)
	scan := func(raw io.Reader, visit exportVisitor) (_ *exportDocument, checksum uint32, _ error) {
		sum := crc32.NewIEEE()
		document, err := newExportScanner(path, io.TeeReader(raw, sum), limit).scan(visit)
		return document, sum.Sum32(), err
	}
	document, checked, err := scan(first, exportVisitor{})
	if err != nil {
		_ = file.Close() // It was only read.
		return nil, err
	}
	if document.JournalField == nil {
		_ = file.Close()
		return &document.Export, nil
	}
	scanAgain := func(visit exportVisitor) error {
		raw, err := again()
		if err != nil {
			return err
		}
		if _, sum, err := scan(raw, visit); err != nil || sum == checked {
			return err
		}
		return fmt.Errorf("%s changed while it was being read: run the command again", path)
	}
	document.Journal = sequence(func(visit func(Entry) error) error { return scanAgain(exportVisitor{entry: visit}) })
	if document.ChunksField != nil {
		document.Chunks = sequence(func(visit func(Chunk) error) error { return scanAgain(exportVisitor{chunk: visit}) })
	}
	return &document.Export, nil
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
