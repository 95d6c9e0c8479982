package libvirt

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
)

// Procedures of libvirt's remote protocol.
const (
	procCreate                                     = 9
	procOpen, procXML, procAbort, procSetScheduler = 1, 14, 164, 219
	procJobStats, procMigrate, procStats           = 298, 305, 344
)

// reply is a status and a body in XDR. The zero value is no reply at all.
type reply struct {
	status uint32
	body   []byte
}

func words(ns ...uint32) []byte {
	body := []byte{}
	for _, n := range ns {
		body = binary.BigEndian.AppendUint32(body, n)
	}
	return body
}

func success(ns ...uint32) reply { return reply{0, words(ns...)} }

func refusal(code virt.ErrorNumber) reply {
	return reply{1, slices.Concat(words(uint32(code), 0, 1, 4), []byte("nope"), words(2))}
}

type answers map[uint32]func(args []byte) reply

func always(r reply) func([]byte) reply { return func([]byte) reply { return r } }

// relay is a host with the test driver, except that it answers some procedures itself.
// It stands in for what an unprivileged daemon cannot do, or cannot be made to do on cue.
func relay(t *testing.T, daemon *peer.Libvirt, own answers) fleet.Device {
	listener := listen(t)
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("unix", daemon.Socket)
		if err != nil {
			return
		}
		defer server.Close()
		// As the daemon does by default, it takes up no more than five requests of a connection at a time.
		serving := make(chan struct{}, 5)
		go func() {
			for packet := readPacket(server); packet != nil; packet = readPacket(server) {
				<-serving
				_, _ = client.Write(packet)
			}
		}()
		// A header is the length, program, version, procedure, type, serial and status.
		for packet := readPacket(client); packet != nil; packet = readPacket(client) {
			serving <- struct{}{}
			answer := own[binary.BigEndian.Uint32(packet[12:])]
			if answer == nil {
				_, _ = server.Write(packet)
				continue
			}
			go func() {
				if r := answer(packet[28:]); r.body != nil {
					<-serving
					_, _ = client.Write(slices.Concat(words(uint32(28+len(r.body))), packet[4:16], words(1), packet[20:24], words(r.status), r.body))
				}
			}()
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return hostFor(t, fleet.Settings{"uri": text("test:///default?socket=" + listener.Addr().String())})
}

func readPacket(conn net.Conn) []byte {
	length := make([]byte, 4)
	if _, err := io.ReadFull(conn, length); err != nil {
		return nil
	}
	rest := make([]byte, binary.BigEndian.Uint32(length)-4)
	if _, err := io.ReadFull(conn, rest); err != nil {
		return nil
	}
	return append(length, rest...)
}
