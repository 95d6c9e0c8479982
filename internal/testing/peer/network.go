package peer

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"
)

// freePort returns a loopback port that nothing is using. network is "tcp" or "udp".
func freePort(t testing.TB, network string) int {
	t.Helper()
	if network == "udp" {
		conn, err := net.ListenUDP(network, &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		defer conn.Close()
		return conn.LocalAddr().(*net.UDPAddr).Port
	}
	listener, err := net.ListenTCP(network, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func answersOK(client *http.Client, url string) bool {
	response, err := client.Get(url)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func accepts(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	return err == nil && conn.Close() == nil
}

// loopbackHost returns the loopback address, or skips a test that needs IPv6
// where there is none.
func loopbackHost(t testing.TB, ipv6 bool) string {
	t.Helper()
	if !ipv6 {
		return "127.0.0.1"
	}
	conn, err := net.ListenPacket("udp", "[::1]:0")
	if err != nil {
		t.Skipf("there is no IPv6 loopback: %v", err)
	}
	_ = conn.Close()
	return "::1"
}

func answersDatagram(address string, request []byte) bool {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(request)
	reply := make([]byte, 1500)
	n, err := conn.Read(reply)
	// A socket that is handed the very port that it calls hears itself.
	return err == nil && !bytes.Equal(reply[:n], request)
}
