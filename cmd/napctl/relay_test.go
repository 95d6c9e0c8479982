package main

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// The payload types of RMCP+ that tests look for.
const (
	payloadCommand = 0x00
	payloadRAKP1   = 0x12
)

// relay stands between napctl and a BMC, on loopback.
type relay struct {
	address string
	// bmc is the address that a new caller is led to.
	bmc atomic.Pointer[string]
	// logins counts the handshakes that got as far as naming a user. A packet that is sent again is not another.
	logins atomic.Int32
	// While muted, the answers to commands are lost, so a session stays open. lost counts them.
	muted atomic.Bool
	lost  atomic.Int32
}

func isPayload(datagram []byte, payload byte) bool {
	const rmcpPlus = 0x06
	return len(datagram) > 5 && datagram[4] == rmcpPlus && datagram[5]&0x3f == payload
}

func startRelay(t *testing.T, bmc string) *relay {
	t.Helper()
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	r := &relay{address: front.LocalAddr().String()}
	r.bmc.Store(&bmc)
	var loops sync.WaitGroup
	t.Cleanup(func() {
		_ = front.Close()
		loops.Wait()
	})
	loops.Go(func() {
		backs, seen := map[string]net.Conn{}, map[string]bool{}
		for buffer := make([]byte, 1500); ; {
			n, client, err := front.ReadFrom(buffer)
			if err != nil {
				return
			}
			back := backs[client.String()]
			if back == nil {
				if back, err = net.Dial("udp", *r.bmc.Load()); err != nil {
					t.Error(err)
					return
				}
				defer back.Close()
				backs[client.String()] = back
				loops.Go(func() { r.passAnswers(back, front, client) })
			}
			if datagram := buffer[:n]; isPayload(datagram, payloadRAKP1) && !seen[string(datagram)] {
				seen[string(datagram)] = true
				r.logins.Add(1)
			}
			_, _ = back.Write(buffer[:n])
		}
	})
	return r
}

func (r *relay) passAnswers(back net.Conn, front net.PacketConn, client net.Addr) {
	for buffer := make([]byte, 1500); ; {
		switch n, err := back.Read(buffer); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
		case r.muted.Load() && isPayload(buffer[:n], payloadCommand):
			r.lost.Add(1)
		default:
			_, _ = front.WriteTo(buffer[:n], client)
		}
	}
}
