package peer

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Etcd is a cluster with etcd's default limits. Its members are numbered as its Endpoints are.
type Etcd struct {
	Endpoints []string

	t       testing.TB
	program string
	members []*etcdMember
	network *etcdNetwork
}

type etcdMember struct {
	dir  string
	args []string
	// process is nil after Kill.
	process *exec.Cmd
}

// StartEtcd runs n members until the test ends, and returns once each can serve.
func StartEtcd(t testing.TB, n int) *Etcd {
	t.Helper()
	return startEtcd(t, n, nil)
}

func startEtcd(t testing.TB, n int, secure *tls.Config, args ...string) *Etcd {
	t.Helper()
	e := &Etcd{t: t, program: Program(t, "etcd"), network: newEtcdNetwork(t, n)}
	scheme := "http"
	if secure != nil {
		scheme = "https"
	}
	var cluster []string
	for i := range n {
		cluster = append(cluster, fmt.Sprintf("m%d=%s", i, e.network.url(i)))
	}
	for i := range n {
		dir, peerAddress := t.TempDir(), ReserveAddress(t)
		e.Endpoints = append(e.Endpoints, scheme+"://"+ReserveAddress(t))
		e.network.relay(i, peerAddress)
		e.members = append(e.members, &etcdMember{dir: dir, args: append([]string{
			"--name", fmt.Sprint("m", i), "--data-dir", filepath.Join(dir, "data"), "--logger", "zap",
			"--listen-client-urls", e.Endpoints[i], "--advertise-client-urls", e.Endpoints[i],
			"--listen-peer-urls", "http://" + peerAddress, "--initial-advertise-peer-urls", e.network.url(i),
			"--initial-cluster", strings.Join(cluster, ","), "--heartbeat-interval", "50", "--election-timeout", "500", "--pre-vote",
		}, args...)})
		t.Cleanup(func() { e.Kill(i) })
		e.Restart(i)
	}
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	for i, m := range e.members {
		awaitReady(t, "etcd", filepath.Join(m.dir, "output"), func() bool { return answersOK(client, e.Endpoints[i]+"/health") })
	}
	return e
}

// Kill ends a member as a power cut would.
func (e *Etcd) Kill(i int) {
	if m := e.members[i]; m.process != nil {
		_ = m.process.Process.Kill()
		_ = m.process.Wait()
		m.process = nil
	}
}

// Restart starts a member on its old data, after a Kill if it is running. It does not wait, since there may be no quorum.
func (e *Etcd) Restart(i int) {
	e.t.Helper()
	e.Kill(i)
	m := e.members[i]
	log, err := os.Create(filepath.Join(m.dir, "output"))
	must(e.t, err)
	defer log.Close()
	process := exec.Command(e.program, m.args...)
	// etcd takes settings from ETCD_* variables too.
	process.Env, process.Stdout, process.Stderr = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}, log, log
	must(e.t, process.Start())
	m.process = process
}

// Pause freezes a member, whose connections stay open.
func (e *Etcd) Pause(i int) { e.signal(i, syscall.SIGSTOP) }

// Resume undoes Pause.
func (e *Etcd) Resume(i int) { e.signal(i, syscall.SIGCONT) }

func (e *Etcd) signal(i int, signal syscall.Signal) {
	if process := e.members[i].process; process != nil {
		_ = process.Process.Signal(signal)
	}
}

// Isolate cuts a member off from the others. Clients still reach it.
func (e *Etcd) Isolate(i int) { e.network.setIsolated(i, true) }

// Rejoin undoes Isolate.
func (e *Etcd) Rejoin(i int) { e.network.setIsolated(i, false) }
