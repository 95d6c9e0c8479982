package main

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

var (
	faults    = flag.Int("faults", 7, "how many faults TestMembersSurviveFaults injects")
	faultSeed = flag.Uint64("fault-seed", 1, "its seed")
)

// lateMachine acts a moment after it is asked, and not while its sender is paused, as a command that is still to be sent would.
const lateMachine = `
case $1 in
status) [ "$(grep "^done [a-z]* $2 " switched | tail -n 1 | cut -d ' ' -f 2)" = on ] || exit 3 ;;
*)
	echo "asked $1 $2 $$" >>switched
	sleep 0.25
	while grep -qs '^State:.*stopped' /proc/$PPID/status; do sleep 0.1; done
	echo "done $1 $2 $$" >>switched ;;
esac`

// link carries one member's connections to etcd. While it is cut nothing passes, and neither end is told.
type link struct {
	endpoints []string
	isCut     atomic.Bool
}

func newLink(t *testing.T, etcd *peer.Etcd) *link {
	l := &link{}
	for _, endpoint := range etcd.Endpoints {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() {
			l.isCut.Store(false)
			_ = listener.Close()
		})
		l.endpoints = append(l.endpoints, listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				if far, err := new(net.Dialer).Dial("tcp", strings.TrimPrefix(endpoint, "http://")); err != nil {
					_ = near.Close()
				} else {
					go l.carry(near, far)
					go l.carry(far, near)
				}
			}
		}()
	}
	return l
}

func (l *link) carry(from io.Reader, to io.WriteCloser) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		for l.isCut.Load() {
			time.Sleep(20 * time.Millisecond)
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}

// checkDevicesLog fails on a command that breaks a need, or that is asked for while its opposite is on its way. It returns what is on.
func checkDevicesLog(t *testing.T, lines []string) (on map[string]bool, repeated int) {
	t.Helper()
	on = map[string]bool{}
	askedAt := map[string]int{}
	for i, line := range lines {
		turn, command, _ := strings.Cut(line, " ")
		if turn == "asked" {
			askedAt[command] = i
			continue
		}
		verb, node := strings.Fields(command)[0], strings.Fields(command)[1]
		opposite := " " + map[string]string{"on": "off", "off": "on"}[verb] + " " + node + " "
		if during := lines[askedAt[command]:i]; slices.ContainsFunc(during, func(other string) bool { return strings.Contains(other, opposite) }) {
			t.Fatalf("%s is driven both ways at once: %q", node, lines[askedAt[command]:i+1])
		}
		if on[node] == (verb == "on") {
			repeated++
		} else {
			replay(t, on, []string{verb + " " + node}, nil)
		}
	}
	return on, repeated
}

func TestMembersSurviveFaults(t *testing.T) {
	t.Parallel()
	const ttl = 2 * time.Second
	etcd := peer.StartEtcd(t, 3)
	config := strings.NewReplacer(
		`demand "work" { needs = var.want }`, fmt.Sprintf(`
node "token[0-%d]" { always_on = true }
cluster { group_size = 2 }`, 2**faults),
		// A start that is journalled and never sent keeps its needs on for the node's timeout, which the last wait must outlast.
		`power "exec" {}`, fmt.Sprintf(`power "exec" {}
timeout = %q`, patience),
	).Replace(crashSite)
	s := onEtcd(newSite(t, config), etcd, ttl.String())
	s.remove("machines.hcl")
	s.write("logged.sh", lateMachine)
	s.touch("switched")
	s.run(0, "apply --auto-approve")
	links, members := make([]*link, 3), make([]*process, 3)
	launch := func(i int) {
		members[i] = s.member(fmt.Sprint("m", i), "--interval 2s --var endpoints="+strings.Join(links[i].endpoints, ","))
	}
	for i := range members {
		links[i] = newLink(t, etcd)
		launch(i)
	}

	var (
		rng          = rand.New(rand.NewPCG(*faultSeed, 9))
		tokens       []string
		taking       sync.Mutex
		counts       = map[string]int{}
		racks, round = []string{"a[1-3]", "b[1-3]", "l[1-3]"}, 0
	)
	succeeds := func(args string) bool {
		p := s.start(args)
		<-p.ended
		return p.cmd.ProcessState.Success()
	}
	// Each lease of a token is asked for once, and must be there at the end if that was acknowledged.
	takeToken := func(n int) {
		if token := fmt.Sprint("token", n); succeeds("request --for 1d " + token) {
			taking.Lock()
			defer taking.Unlock()
			tokens = append(tokens, token)
		}
	}
	// stir changes the demand until some command is on its way to a device.
	stir := func() {
		seen := len(s.lines("switched"))
		for until := time.Now().Add(2 * patience); ; round++ {
			succeeds("request " + racks[(round+1)%3])
			succeeds("release " + racks[round%3])
			for wait := time.Now().Add(2 * ttl); time.Now().Before(wait); time.Sleep(10 * time.Millisecond) {
				if slices.ContainsFunc(s.lines("switched")[seen:], func(line string) bool { return strings.HasPrefix(line, "asked") }) {
					round++
					return
				}
			}
			if time.Now().After(until) {
				t.Fatalf("nothing is switched any more:\n%s", s.run(0, "status --members").printed())
			}
		}
	}
	for n := range *faults {
		// Each kind comes once in seven faults.
		kind, i := []string{"pause member", "kill etcd", "kill member", "pause etcd", "cut member", "cut etcd", "lose quorum"}[n%7], rng.IntN(3)
		lead, length := time.Duration(rng.Int64N(int64(300*time.Millisecond))), time.Duration(rng.Int64N(int64(3*ttl)))
		stir()
		time.Sleep(lead)
		counts[kind]++
		strike, heal := func() { links[i].isCut.Store(true) }, func() { links[i].isCut.Store(false) }
		switch kind {
		case "pause member":
			strike, heal = func() { members[i].signal(syscall.SIGSTOP) }, func() { members[i].signal(syscall.SIGCONT) }
		case "kill member":
			strike, heal = func() { _ = members[i].cmd.Process.Signal(os.Kill) }, func() { <-members[i].ended }
		case "kill etcd":
			strike, heal = func() { etcd.Kill(i) }, func() { etcd.Restart(i) }
		case "pause etcd":
			strike, heal = func() { etcd.Pause(i) }, func() { etcd.Resume(i) }
		case "lose quorum":
			strike, heal = func() { etcd.Pause(i); etcd.Pause((i + 1) % 3) }, func() { etcd.Resume(i); etcd.Resume((i + 1) % 3) }
		case "cut etcd":
			strike, heal = func() { etcd.Isolate(i) }, func() { etcd.Rejoin(i) }
		}
		var asking sync.WaitGroup
		asking.Go(func() { takeToken(2 * n) })
		strike()
		asking.Go(func() { takeToken(2*n + 1) })
		time.Sleep(length)
		heal()
		asking.Wait()
		for i := range members {
			// As its service manager would. One that begins while etcd is away ends with an error.
			if members[i].hasEnded() {
				launch(i)
			}
		}
		checkDevicesLog(t, s.lines("switched"))
	}

	await(t, "the last demand to be stored", func() bool { return succeeds("release a[1-3],l[1-3]") && succeeds("request b[1-3]") })
	want := []string{"b1", "b2", "b3", "leafb"}
	for until := time.Now().Add(2 * patience); ; time.Sleep(100 * time.Millisecond) {
		if on, _ := checkDevicesLog(t, s.lines("switched")); slices.Equal(slices.Sorted(maps.Keys(on)), want) && len(s.members().Fences) == 0 {
			break
		} else if time.Now().After(until) {
			t.Fatalf("%v are on, and not %v:\n%s", on, want, s.run(0, "status --cached").printed()+s.run(0, "status --members").printed()+s.start("plan").awaitEnd().printed())
		}
	}
	leased := nodesOf(s.run(0, "status --cached --leased --json"))
	for _, token := range tokens {
		if !slices.ContainsFunc(leased, func(n nodeStatus) bool { return n.Name == token }) {
			t.Errorf("the lease of %s was acknowledged, and is lost", token)
		}
	}
	_, repeated := checkDevicesLog(t, s.lines("switched"))
	t.Logf("%v: %d commands, %d of them late or repeated; %d of %d leases acknowledged",
		counts, len(s.lines("switched"))/2, repeated, len(tokens), 2**faults)
	if len(tokens) == 0 {
		t.Error("no lease was acknowledged")
	}
}
