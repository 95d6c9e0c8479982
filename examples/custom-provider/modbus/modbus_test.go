package modbus

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/providertest"
)

// board simulates a board with two relays.
type board struct{ coils [2]atomic.Bool }

func (b *board) serve(conn net.Conn) {
	frame := make([]byte, 12)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return
	}
	header, request := frame[:7], frame[7:]
	function, coil := request[0], int(request[1])<<8|int(request[2])
	answer := []byte{readCoils, 1, 0}
	switch {
	case coil >= len(b.coils):
		answer = []byte{function | exceptionFlag, illegalAddress}
	case function == writeCoil:
		b.coils[coil].Store(request[3] == 0xff)
		answer = request
	case b.coils[coil].Load():
		answer[2] = 1
	}
	header[5] = byte(1 + len(answer))
	_, _ = conn.Write(append(header, answer...))
}

// listen serves each connection to a loopback port until the test ends, and returns the address.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func neverAnswer(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func settings(address string, coil int, timeout time.Duration) fleet.Settings {
	return fleet.Settings{"address": {Text: address}, "coil": {Int: coil}, "timeout": {Duration: timeout}}
}

func TestConformance(t *testing.T) {
	var b board
	address, silent := listen(t, b.serve), listen(t, neverAnswer)
	var targets []providertest.Target
	for coil := range b.coils {
		targets = append(targets, providertest.Target{
			Settings: settings(address, coil, time.Minute),
			IsOn:     func(testing.TB) bool { return b.coils[coil].Load() },
			SetOn:    func(_ testing.TB, on bool) { b.coils[coil].Store(on) },
		})
	}
	providertest.Run(t, providertest.Fixture{
		Kind:    Kind(),
		Targets: targets,
		Host:    "127.0.0.1",
		Dead:    settings(silent, 0, 100*time.Millisecond),
		Silent:  settings(silent, 0, time.Minute),
	})
}

func TestAMissingCoilIsNoTarget(t *testing.T) {
	device := providertest.Device(t, Kind(), "node", settings(listen(t, new(board).serve), 2, time.Minute))
	if _, err := (provider{}).Read(t.Context(), device); !errors.Is(err, providers.ErrNoTarget) {
		t.Errorf("Read = %v, want ErrNoTarget", err)
	}
}

func TestACommandWithNoAnswerIsUnconfirmed(t *testing.T) {
	hangUp := func(conn net.Conn) { _, _ = conn.Read(make([]byte, 12)) }
	device := providertest.Device(t, Kind(), "node", settings(listen(t, hangUp), 0, time.Minute))
	if err := (provider{}).Switch(t.Context(), device, fleet.Cut); !errors.Is(err, providers.ErrUnconfirmed) {
		t.Errorf("Switch = %v, want ErrUnconfirmed", err)
	}
}
