package etcdlog

import (
	"hash/crc32"
	"strconv"
)

// A chunk ends where the top chunkBits of a rolling hash are zero, which is about once in a kilobyte.
const chunkBits, shortestChunk, longestChunk = 10, 64, 8 << 10

// SetText makes the table hold one long text. It is cut where its content says,
// and each chunk is filed under the name of the one before, so that an edit
// changes a few rows however much it shifts.
func (t *Table) SetText(text []byte) {
	rows, seen, previous := map[string]string{}, chunkNames{}, ""
	for len(text) > 0 {
		chunk := text[:chunkLength(text)]
		rows[previous] = string(chunk)
		previous, text = seen.next(chunk), text[len(chunk):]
	}
	t.Replace(rows)
}

// Text returns what SetText stored.
func (t *Table) Text() ([]byte, error) {
	var text []byte
	seen, previous := chunkNames{}, ""
	for range t.Len() {
		chunk := t.Get(previous)
		if chunk == "" {
			return nil, Damage("a part of a text is missing")
		}
		text = append(text, chunk...)
		previous = seen.next(text[len(text)-len(chunk):])
	}
	return text, nil
}

// chunkNames counts the chunks with each checksum, so that no two have one name.
type chunkNames map[uint32]int

func (seen chunkNames) next(chunk []byte) string {
	sum := crc32.ChecksumIEEE(chunk)
	seen[sum]++
	return strconv.FormatUint(uint64(sum), 16) + "." + strconv.Itoa(seen[sum])
}

func chunkLength(text []byte) int {
	const scatter = 0x9e3779b97f4a7c15
	text = text[:min(len(text), longestChunk)]
	var hash uint64
	for i, b := range text {
		// The shift forgets all but the last 64 bytes.
		mixed := (uint64(b) + 1) * scatter
		hash = hash<<1 + (mixed^mixed>>32)*scatter
		if i >= shortestChunk && hash>>(64-chunkBits) == 0 {
			return i + 1
		}
	}
	return len(text)
}
