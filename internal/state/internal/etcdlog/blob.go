package etcdlog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// pieceBytes leaves room for two pieces in a request.
const pieceBytes = 400 << 10

// blob is a stored run of fields, with its pieces joined.
type blob struct {
	// key is the common prefix of its pieces' keys.
	key string
	// number and id are its commit's, and revision is when its first piece last changed.
	number   int64
	id       string
	revision int64
	packed   []byte
}

func (l *Log) streamKey(stream string) string { return l.root + "data/" + stream + "/" }

func (l *Log) commitKey(stream string, number int64) string {
	return fmt.Sprintf("%s%016x/", l.streamKey(stream), number)
}

func pieceKey(blobKey string, piece int) string { return fmt.Sprintf("%s/%06x", blobKey, piece) }

// scanBlobs visits the blobs of the commits from first to last, in order.
func (l *Log) scanBlobs(ctx context.Context, revision int64, stream string, first, last int64, visit func(blob) error) error {
	var open blob
	err := l.scan(ctx, revision, l.commitKey(stream, first), l.commitKey(stream, last+1), func(kv *mvccpb.KeyValue) error {
		key := string(kv.Key[:bytes.LastIndexByte(kv.Key, '/')])
		if open.key == key {
			open.packed = append(open.packed, kv.Value...)
			return nil
		}
		parts := strings.Split(strings.TrimPrefix(key, l.streamKey(stream)), "/")
		number, err := strconv.ParseInt(parts[0], 16, 64)
		if err != nil || len(parts) != 3 {
			return CorruptionError(fmt.Sprintf("the key %q is not napctl's", kv.Key))
		}
		whole := open
		open = blob{key, number, parts[1], kv.ModRevision, kv.Value}
		if whole.key == "" {
			return nil
		}
		return visit(whole)
	})
	if err != nil || open.key == "" {
		return err
	}
	return visit(open)
}

// collectInto is a visitor that keeps every blob.
func collectInto(blobs *[]blob) func(blob) error {
	return func(b blob) error {
		*blobs = append(*blobs, b)
		return nil
	}
}

// A compressor takes a megabyte to make, which is far more than most commits.
var (
	compressors = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // It fails only on a level that does not exist.
		return w
	}}
	decompressors = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func appendField(raw []byte, field string) []byte {
	return append(binary.AppendUvarint(raw, uint64(len(field))), field...)
}

// pack compresses fields, and adds a checksum.
func pack(raw []byte) []byte {
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(raw) // A buffer takes everything.
	_ = w.Close()
	return packed.Bytes()
}

func (b blob) fields() ([]string, error) {
	r := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(r)
	if r.Reset(bytes.NewReader(b.packed)) != nil {
		return nil, b.corruptionError()
	}
	raw, err := io.ReadAll(r)
	if err != nil {
		return nil, b.corruptionError()
	}
	var fields []string
	for len(raw) > 0 {
		length, n := binary.Uvarint(raw)
		if n <= 0 || length > uint64(len(raw)-n) {
			return nil, b.corruptionError()
		}
		fields, raw = append(fields, string(raw[n:][:length])), raw[n:][length:]
	}
	return fields, nil
}

func (b blob) corruptionError() error { return CorruptionError(b.key + " does not match its checksum") }

func (l *Log) missingCommit(stream string) error {
	return CorruptionError("a commit is missing from " + l.streamKey(stream))
}
