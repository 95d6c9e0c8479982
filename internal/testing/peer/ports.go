package peer

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Reserved ports, and the guard ports just above them, lie below 32768. By default the kernel gives no such port to
// a listener on port 0 or to an outgoing connection.
const firstReservedPort, reservedPorts = 20000, 6000

// reservePort returns a port that is free for TCP and UDP, and that no other test gets until this one ends. A socket on the port's
// guard port tells the other tests so, in whichever process they run.
func reservePort(t testing.TB) int {
	t.Helper()
	first := rand.IntN(reservedPorts) //nolint:gosec // It only spreads the searches out.
	for i := range reservedPorts {
		port := firstReservedPort + (first+i)%reservedPorts
		guard, err := net.ListenPacket("udp", loopbackAt(port+reservedPorts))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = guard.Close() })
		if isFree(loopbackAt(port)) {
			return port
		}
	}
	t.Fatalf("no loopback port from %d to %d can be reserved", firstReservedPort, firstReservedPort+reservedPorts-1)
	return 0
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	if err != nil || listener.Close() != nil {
		return false
	}
	conn, err := net.ListenPacket("udp", address)
	return err == nil && conn.Close() == nil
}

func loopbackAt(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// ReserveAddress returns a loopback host:port that belongs to the test, even while nothing listens there. It is for
// a server that binds its port itself or is restarted, and for a port that must refuse connections.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	return loopbackAt(reservePort(t))
}

// reserveUDPAddress is ReserveAddress with a choice of IPv6. It skips a test that needs IPv6 where there is none.
func reserveUDPAddress(t testing.TB, ipv6 bool) string {
	t.Helper()
	if !ipv6 {
		return ReserveAddress(t)
	}
	conn, err := net.ListenPacket("udp", "[::1]:0")
	if err != nil {
		t.Skipf("there is no IPv6 loopback: %v", err)
	}
	must(t, conn.Close())
	return net.JoinHostPort("::1", strconv.Itoa(reservePort(t)))
}
