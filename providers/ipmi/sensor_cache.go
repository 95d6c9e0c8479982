package ipmi

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/providers"
)

const noMoreRecords = 0xffff

// pieceSize is how many bytes of a record to ask for at a time.
type pieceSize struct{ first, later int }

// pieceSizes are tried in order. 0xff means the whole record, and the last suits
// a BMC that has the smallest buffer, or will not be asked past a record's end.
var pieceSizes = []pieceSize{{0xff, 16}, {32, 32}, {headerBytes, 16}}

// sensorCache is what is known of a BMC's sensor data records (SDR). Reading them
// takes a round trip or more each, and a server has hundreds, so it is kept between runs.
type sensorCache struct {
	// Version changes when the records do.
	Version string `json:"version"`
	// Next is the ID of the first record not yet read, and Left how many those are.
	Next  uint16 `json:"next"`
	Left  uint16 `json:"left"`
	Power sensor `json:"power,omitzero"`
	Inlet sensor `json:"inlet,omitzero"`
}

// load and save ignore errors, because a lost cache costs only another search.
func (c *sensorCache) load(ctx context.Context, notes providers.Notes, key string) {
	if notes == nil {
		return
	}
	if text, err := notes.Note(ctx, key); err != nil || json.Unmarshal([]byte(text), c) != nil {
		*c = sensorCache{}
	}
}

func (c *sensorCache) save(ctx context.Context, notes providers.Notes, key string) {
	if text, err := json.Marshal(c); err == nil && notes != nil {
		_ = notes.SetNote(ctx, key, string(text))
	}
}

// search reads records until it has the sensors that are wanted. If a third of
// the timeout is not enough, the next call goes on from there.
func (m *meter) search(ctx context.Context, c *sensorCache, power, inlet bool) (isUnfinished bool, _ error) {
	info, err := m.query(ctx, types.CommandGetSDRRepoInfo)
	if err != nil {
		return false, err
	}
	if len(info) < 13 {
		*c = sensorCache{}
		return false, nil
	}
	count, changeTimes := info[1:3], info[5:13]
	if version := hex.EncodeToString(count) + hex.EncodeToString(changeTimes); version != c.Version {
		*c = sensorCache{Version: version, Left: binary.LittleEndian.Uint16(count)}
	}

	r, began := repository{meter: m, sizes: pieceSizes}, time.Now()
	for c.Left > 0 && c.Next != noMoreRecords && (power && c.Power == sensor{} || inlet && c.Inlet == sensor{}) {
		if time.Since(began) > m.target.timeout/3 {
			return true, nil
		}
		record, next, err := r.record(ctx, c.Next)
		if record == nil {
			return false, err
		}
		c.Next, c.Left = next, c.Left-1
		switch s, role := parseSensor(record); {
		case role == totalPower && c.Power == sensor{}:
			c.Power = s
		case role == airInlet && c.Inlet == sensor{}:
			c.Inlet = s
		}
	}
	return false, nil
}

// repository reads records in the way that one BMC allows.
type repository struct {
	*meter
	reservation [2]byte
	sizes       []pieceSize
}

// record reads one record, and returns nil if the BMC declines. It stops early if the rest of the record is of no use.
func (r *repository) record(ctx context.Context, id uint16) (record []byte, next uint16, err error) {
	for {
		record, next, err = r.piece(ctx, id, 0, r.sizes[0].first)
		if len(record) >= headerBytes {
			break
		}
		if err != nil || len(r.sizes) == 1 {
			return nil, 0, err
		}
		r.sizes = r.sizes[1:]
	}
	for size := min(recordBytes(record), maxFullRecordBytes); len(record) < size && mayBeWanted(record); {
		piece, _, err := r.piece(ctx, id, len(record), min(r.sizes[0].later, size-len(record)))
		if piece == nil {
			return nil, 0, err
		}
		record = append(record, piece...)
	}
	return record, next, nil
}

// piece reads part of a record. It takes a reservation only if the BMC requires one, since that cancels any other reader's.
func (r *repository) piece(ctx context.Context, id uint16, offset, size int) (piece []byte, next uint16, err error) {
	get := func() ([]byte, error) {
		return r.query(ctx, types.CommandGetSDR, r.reservation[0], r.reservation[1], byte(id), byte(id>>8), byte(offset), byte(size))
	}
	answer, err := get()
	if err == nil && r.declined == types.CodeReservationCanceled {
		answer, err = r.query(ctx, types.CommandReserveSDRRepo)
		copy(r.reservation[:], answer)
		if len(answer) >= len(r.reservation) {
			answer, err = get()
		}
	}
	if len(answer) <= 2 {
		return nil, 0, err
	}
	return answer[2:], binary.LittleEndian.Uint16(answer), nil
}
