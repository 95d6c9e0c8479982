package peer

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
)

// etcdNetwork relays the traffic between etcd's members, so that it can be cut.
type etcdNetwork struct {
	listeners []net.Listener

	mutex    sync.Mutex
	isolated map[int]bool
	// links holds the members at the ends of each connection. A caller that has not named itself is -1.
	links map[net.Conn][2]int
}

func newEtcdNetwork(t testing.TB, members int) *etcdNetwork {
	t.Helper()
	n := &etcdNetwork{isolated: map[int]bool{}, links: map[net.Conn][2]int{}}
	for range members {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		n.listeners = append(n.listeners, listener)
	}
	return n
}

func (n *etcdNetwork) url(member int) string { return "http://" + n.listeners[member].Addr().String() }

func (n *etcdNetwork) relay(member int, address string) {
	go func() {
		for {
			conn, err := n.listeners[member].Accept()
			if err != nil {
				return
			}
			go n.forward(conn, member, address)
		}
	}()
}

// forward reads the requests as they pass, since only a header tells which member is calling.
func (n *etcdNetwork) forward(caller net.Conn, to int, address string) {
	defer n.drop(caller)
	callee, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer callee.Close()
	go func() {
		_, _ = io.Copy(caller, callee)
		_ = caller.Close()
	}()
	var raw bytes.Buffer
	requests := bufio.NewReader(io.TeeReader(caller, &raw))
	for {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		from := slices.IndexFunc(n.listeners, func(l net.Listener) bool { return "http://"+l.Addr().String() == request.Header.Get("X-PeerURLs") })
		_, err = io.Copy(io.Discard, request.Body)
		isAllowed := n.admit(caller, from, to)
		if err != nil || !isAllowed {
			return
		}
		if _, err := raw.WriteTo(callee); err != nil {
			return
		}
	}
}

func (n *etcdNetwork) admit(conn net.Conn, from, to int) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.links[conn] = [2]int{from, to}
	return !n.isolated[from] && !n.isolated[to]
}

func (n *etcdNetwork) drop(conn net.Conn) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	delete(n.links, conn)
	_ = conn.Close()
}

func (n *etcdNetwork) setIsolated(member int, isolated bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.isolated[member] = isolated
	for conn, ends := range n.links {
		if isolated && slices.Contains(ends[:], member) {
			_ = conn.Close()
		}
	}
}
