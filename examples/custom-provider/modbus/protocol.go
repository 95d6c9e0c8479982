package modbus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/napctl/napctl/providers"
)

const (
	// A request begins with a function code. A board refuses a request by
	// answering with the code plus exceptionFlag, and then a reason.
	readCoils, writeCoil       = 0x01, 0x05
	exceptionFlag              = 0x80
	illegalAddress, deviceBusy = 0x02, 0x06

	// unitID picks a device behind a gateway. A board by itself is usually unit 1.
	unitID = 1
)

func (r relay) request(function byte, value uint16) []byte {
	return []byte{function, byte(r.coil >> 8), byte(r.coil), byte(value >> 8), byte(value)}
}

// call sends one request on a new connection, and returns the board's answer.
func (r relay) call(ctx context.Context, request []byte) (answer []byte, err error) {
	began := time.Now()
	err = providers.WithSocket(ctx, func() error {
		ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("no answer within %v", r.timeout))
		defer cancel()
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.board.String())
		if err != nil {
			return fmt.Errorf("%s %w: %w", r.board, providers.ErrUnreachable, err)
		}
		defer conn.Close()
		// Closing the connection interrupts a read that is waiting.
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

		answer, err = exchange(conn, request)
		if err == nil {
			return r.exception(answer)
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if request[0] == writeCoil {
			// The command may have arrived, so napctl must poll to find out.
			return fmt.Errorf("%s: %w: %w", r.board, providers.ErrUnconfirmed, err)
		}
		return fmt.Errorf("%s %w: %w", r.board, providers.ErrUnreachable, err)
	})
	providers.Trace(ctx, "modbus", began, fmt.Sprintf("[% x]", request), fmt.Sprintf("[% x]", answer), err)
	return answer, err
}

// exchange adds Modbus TCP's header to the request, and takes it off the answer.
// The header has a transaction ID, a protocol ID, the length of what follows, and the unit ID.
func exchange(conn net.Conn, request []byte) ([]byte, error) {
	header := []byte{0, 1, 0, 0, 0, byte(1 + len(request)), unitID}
	if _, err := conn.Write(append(header, request...)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, header); err != nil {
		return nil, err
	}
	protocol, length := binary.BigEndian.Uint16(header[2:]), binary.BigEndian.Uint16(header[4:])
	if protocol != 0 || length < 3 {
		return nil, errors.New("the answer is not Modbus TCP; check address")
	}
	answer := make([]byte, length-1)
	_, err := io.ReadFull(conn, answer)
	return answer, err
}

// exception returns an error if the answer is a refusal.
func (r relay) exception(answer []byte) error {
	switch function, reason := answer[0], answer[1]; {
	case function&exceptionFlag == 0:
		return nil
	case reason == illegalAddress:
		return fmt.Errorf("%w: %s has no coil %d; check coil, which counts from 0", providers.ErrNoTarget, r.board, r.coil)
	case reason == deviceBusy:
		return fmt.Errorf("%s is busy: %w", r.board, providers.ErrTransient)
	default:
		return fmt.Errorf("%s answered with the Modbus exception %d", r.board, reason)
	}
}
