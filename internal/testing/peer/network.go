package peer

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"
)

// freeTCPAddress returns a port of a loopback host that nothing is using.
func freeTCPAddress(t testing.TB, host string) *net.TCPAddr {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

// freeUDPAddress returns a loopback host:port that nothing is using. It skips a test that needs IPv6 where there is none.
func freeUDPAddress(t testing.TB, ipv6 bool) string {
	t.Helper()
	conn, err := net.ListenPacket("udp", map[bool]string{false: "127.0.0.1:0", true: "[::1]:0"}[ipv6])
	if err != nil && ipv6 {
		t.Skipf("there is no IPv6 loopback: %v", err)
	}
	must(t, err)
	defer conn.Close()
	return conn.LocalAddr().String()
}

func answersOK(client *http.Client, url string) bool {
	response, err := client.Get(url)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func accepts(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	return err == nil && conn.Close() == nil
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
