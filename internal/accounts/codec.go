package accounts

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/napctl/napctl/internal/state"
)

// Recent is a chunk of the tier state.Recent. It has a Book or a Frame.
type Recent struct {
	Book  *Book
	Frame *Frame
}

// Chunk encodes a frame, or a book that is new or at a whole hour.
func (r Recent) Chunk() state.Chunk {
	if r.Book != nil {
		return state.Chunk{Tier: state.Recent, Time: r.Book.Time(), Data: encode(r)}
	}
	return state.Chunk{Tier: state.Recent, Time: r.Frame.At, Data: encode(r)}
}

// DecodeRecent undoes Recent.Chunk.
func DecodeRecent(chunk state.Chunk) (r Recent, err error) {
	err = decode(chunk, &r)
	if err == nil && r.Book != nil {
		r.Book.link()
	}
	return r, err
}

// Chunk encodes a day that has ended.
func (d *Day) Chunk() state.Chunk {
	return state.Chunk{Tier: state.Daily, Time: d.From.time(), Data: encode(d, d.details)}
}

// DecodeDay undoes Day.Chunk. Only a Survey needs the details.
func DecodeDay(chunk state.Chunk, withDetails bool) (*Day, error) {
	d := &Day{}
	if withDetails {
		return d, decode(chunk, d, &d.details)
	}
	return d, decode(chunk, d)
}

// encode ends with a checksum of its own, since gzip checks only a stream that is read to its end.
func encode(values ...any) []byte {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // It fails only on a level that does not exist.
	encoder := gob.NewEncoder(packer)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			panic(err) // The types are fixed, and a buffer takes any write.
		}
	}
	_ = packer.Close()
	return append(packed.Bytes(), checksum(packed.Bytes())...)
}

func checksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
}

// errDamaged is wrapped by the error for a chunk that cannot be decoded.
var errDamaged = errors.New("the energy accounts are damaged")

func decode(chunk state.Chunk, into ...any) error {
	if !unpack(chunk.Data, into) {
		return fmt.Errorf("%w at %s", errDamaged, chunk.Time.Local().Format("2006-01-02 15:04"))
	}
	return nil
}

func unpack(data []byte, into []any) (isWhole bool) {
	end := len(data) - crc32.Size
	if end < 0 || !slices.Equal(checksum(data[:end]), data[end:]) {
		return false
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(data[:end]))
	if err != nil {
		return false
	}
	decoder := gob.NewDecoder(unpacker)
	for _, value := range into {
		if decoder.Decode(value) != nil {
			return false
		}
	}
	return true
}
