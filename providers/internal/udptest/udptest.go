// Package udptest stands between a provider and its peer on loopback, to count,
// lose, delay, repeat and alter datagrams. Only tests import it.
package udptest

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// Filter returns the datagrams to pass on in place of one. A relay never runs
// two of its filters at the same time.
type Filter func(datagram []byte) [][]byte

// Pass is the Filter that changes nothing.
func Pass(datagram []byte) [][]byte { return [][]byte{datagram} }

// Drop is the Filter that loses everything.
func Drop([]byte) [][]byte { return nil }

// Delay returns how long a datagram is held back. A relay never runs it twice at the same time.
type Delay func(datagram []byte) time.Duration

// Relay forwards datagrams between any number of clients and one server.
type Relay struct {
	// Address is where clients send, as host:port.
	Address string

	delay Delay

	mu       sync.Mutex
	requests [][]byte
}

// Silent starts a device that hears everything and answers nothing.
func Silent(t testing.TB) *Relay { return Start(t, "", Drop, Drop) }

// Start relays to server until the test ends.
func Start(t testing.TB, server string, onRequest, onReply Filter) *Relay {
	t.Helper()
	return start(t, server, func([]byte) time.Duration { return 0 }, onRequest, onReply)
}

// Slow is a relay that holds datagrams back, in both directions. As on a real network,
// two that are due at nearly the same time may change places.
func Slow(t testing.TB, server string, delay Delay) *Relay {
	t.Helper()
	return start(t, server, delay, Pass, Pass)
}

// pass filters a datagram, and sends each of the results after its delay.
func (r *Relay) pass(datagram []byte, filter Filter, send func([]byte)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, datagram := range filter(bytes.Clone(datagram)) {
		if delay := r.delay(datagram); delay == 0 {
			send(datagram)
		} else {
			time.AfterFunc(delay, func() { send(datagram) })
		}
	}
}

func start(t testing.TB, server string, delay Delay, onRequest, onReply Filter) *Relay {
	t.Helper()
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: front.LocalAddr().String(), delay: delay}
	var loops sync.WaitGroup
	t.Cleanup(func() {
		_ = front.Close()
		loops.Wait()
	})

	recordAndFilter := func(datagram []byte) [][]byte {
		r.requests = append(r.requests, bytes.Clone(datagram))
		return onRequest(datagram)
	}
	loops.Go(func() {
		// Each client has its own socket towards the server. A Silent relay has no server, and sends nothing.
		backs, buffer := map[string]net.Conn{}, make([]byte, 65535)
		for {
			n, client, err := front.ReadFrom(buffer)
			if err != nil {
				return
			}
			back := backs[client.String()]
			if back == nil && server != "" {
				if back, err = net.Dial("udp", server); err != nil {
					t.Error(err)
					return
				}
				defer back.Close()
				backs[client.String()] = back
				loops.Go(func() { r.relayReplies(back, front, client, onReply) })
			}
			r.pass(buffer[:n], recordAndFilter, func(datagram []byte) { _, _ = back.Write(datagram) })
		}
	})
	return r
}

func (r *Relay) relayReplies(back net.Conn, front net.PacketConn, client net.Addr, onReply Filter) {
	buffer := make([]byte, 65535)
	for {
		n, err := back.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			r.pass(buffer[:n], onReply, func(datagram []byte) { _, _ = front.WriteTo(datagram, client) })
		}
	}
}

// Requests returns what clients have sent so far, before any filter.
func (r *Relay) Requests() [][]byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Unused returns a loopback address where nothing listens.
func Unused(t testing.TB) string {
	t.Helper()
	// The port stays taken, so that no other test's peer can come to own it, and
	// a connected socket receives from nobody else.
	conn, err := net.Dial("udp", Silent(t).Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}
