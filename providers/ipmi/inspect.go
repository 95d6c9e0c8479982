package ipmi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Inspect raises the session's privilege as a command would, and otherwise only reads.
func (p *provider) Inspect(ctx context.Context, device fleet.Device) (found providers.Inspection, err error) {
	err = p.inSession(ctx, device, func(ctx context.Context, s *session) error {
		status, err := readStatus(ctx, s)
		if err != nil {
			return err
		}
		found.Add("cipher suite", fmt.Sprint(s.suite.id))
		found.Add("privilege", strings.ToLower(s.level.String()))
		found.Add("round trip", s.link.roundTrip.Round(100*time.Microsecond).String())
		if s.link.roundTrip > s.link.timeout*3/4 {
			found.Warnf("an answer takes most of the timeout of %v, so reads and commands may fail; set a longer timeout", s.link.timeout)
		}
		if faults := status.faults(); faults != "" {
			found.Warnf("the BMC reports %s, so a start may fail; see its event log", faults)
		}
		err = s.raisePrivilege(ctx)
		if errors.Is(err, errPrivilege) {
			found.Warnf("a start or a stop will fail: %v", err)
		} else if err != nil {
			return err
		}
		return (&meter{session: s, raised: true}).describeMachine(ctx, &found)
	})
	return found, err
}

func (m *meter) describeMachine(ctx context.Context, found *providers.Inspection) error {
	id, err := m.queryOptional(ctx, types.CommandGetDeviceID)
	// IPMI 2.0, table 20-2. The minor revision is in binary-coded decimal.
	const majorAt, minorAt, manufacturerAt, productAt, mandatoryBytes = 2, 3, 6, 9, 11
	if len(id) >= mandatoryBytes {
		manufacturer := binary.LittleEndian.Uint32(id[manufacturerAt:]) & 0xfffff
		found.Add("firmware", fmt.Sprintf("%d.%02x", id[majorAt]&0x7f, id[minorAt]))
		found.Add("BMC", fmt.Sprintf("manufacturer %d (%s), product %d", manufacturer, types.OEM(manufacturer), binary.LittleEndian.Uint16(id[productAt:])))
	}
	if err != nil {
		return err
	}
	model, err := m.readModel(ctx)
	found.Add("model", model)
	return err
}

// readModel returns the maker and the name in the product area of the machine's inventory (FRU 0), if it has one.
func (m *meter) readModel(ctx context.Context) (string, error) {
	const blockBytes, productOffsetAt, fieldsAt, enoughBytes, pieceBytes = 8, 4, 3, 96, 16
	read := func(offset, size int) ([]byte, error) {
		answer, err := m.queryOptional(ctx, types.CommandReadFRUData, 0, byte(offset), byte(offset>>8), byte(size))
		return answer[min(1, len(answer)):], err
	}
	header, err := read(0, blockBytes)
	if len(header) < blockBytes || header[0] != 1 || header[productOffsetAt] == 0 {
		return "", err
	}
	var area []byte
	for len(area) < enoughBytes {
		piece, err := read(int(header[productOffsetAt])*blockBytes+len(area), pieceBytes)
		if len(piece) == 0 {
			return "", err
		}
		area = append(area, piece...)
		if model, isWhole := firstTwoFields(area[min(fieldsAt, len(area)):]); isWhole {
			return model, nil
		}
	}
	return "", nil
}

// firstTwoFields leaves out a field that is not plain text.
func firstTwoFields(fields []byte) (text string, isWhole bool) {
	const lengthBits, plainText = 0x3f, 0xc0
	for range 2 {
		if len(fields) == 0 || len(fields) <= int(fields[0]&lengthBits) {
			return "", false
		}
		end := 1 + int(fields[0]&lengthBits)
		if fields[0]&plainText == plainText {
			text += " " + strings.Trim(string(fields[1:end]), "\x00 ")
		}
		fields = fields[end:]
	}
	return strings.TrimSpace(text), true
}
