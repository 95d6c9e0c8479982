package daemon

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/napctl/napctl/internal/problem"
)

var seeds = flag.Int("seeds", 8, "how many seeded histories to run")

// offBeat is added to each wait, so that a user's call never falls on one of the daemon's timers.
const offBeat = 7 * time.Microsecond

func TestALeaseIsServedAtOnceAndStoppedOnlyAfterANewReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorld(t)
		defer start()(false)
		time.Sleep(time.Second + offBeat)
		w.lease("worker1", time.Minute)
		time.Sleep(interval / 2)
		w.expectRunning("guest", "switch1", "worker1")

		// The lease ends while the worker cannot be read, so it stays on, and so does what it needs.
		w.setFault("worker1", silent)
		time.Sleep(3 * time.Minute)
		w.expectRunning("guest", "switch1", "worker1")

		w.setFault("worker1", works)
		time.Sleep(2 * interval)
		w.expectRunning("guest")
	})
}

func TestAStepThatHangsHoldsUpNoOtherNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorld(t)
		defer start()(false)
		time.Sleep(time.Second + offBeat)
		w.setFault("switch1", ignoresCommands)
		w.lease("worker1", time.Hour)
		time.Sleep(time.Second)
		w.lease("worker3", time.Hour)
		time.Sleep(7 * time.Second)
		w.expectRunning("guest", "switch2", "worker3")

		time.Sleep(2 * interval)
		counts := problem.Count(w.daemon.Board.Problems())
		if counts[string(problem.Step)] != 1 || counts[string(problem.Unmet)] != 1 {
			t.Errorf("the problems are %+v", w.daemon.Board.Problems())
		}
	})
}

// Users and faults come at random, and the daemon is reloaded and killed. No command may break a promise, and once the
// faults have ended the site must settle on just what is leased. To replay one: go test -run 'Promises/seed=7$' -seeds 8.
func TestTheDaemonKeepsItsPromisesAmongFaults(t *testing.T) {
	for seed := range uint64(*seeds) {
		if testing.Short() && seed >= 2 {
			break
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runHistory(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func runHistory(t *testing.T, rng *rand.Rand) {
	w, start := newWorld(t)
	stop := start()
	defer func() { stop(false) }()
	nodes := append([]string{"switch1", "switch2"}, workers...)
	for range 100 {
		time.Sleep(time.Duration(rng.IntN(3000))*time.Millisecond + offBeat)
		switch worker, node := workers[rng.IntN(len(workers))], nodes[rng.IntN(len(nodes))]; rng.IntN(12) {
		case 0, 1, 2, 3:
			w.lease(worker, time.Duration(2+rng.IntN(10))*time.Second)
		case 4:
			w.release(worker)
		case 5:
			w.setHeld(node, rng.IntN(2) == 0)
		case 6:
			w.setPaused(rng.IntN(4) == 0)
		case 7, 8:
			w.setFault(node, fault(rng.IntN(int(faults))))
		case 9:
			w.setFault(node, works)
		case 10:
			w.locked(func() { w.tell("reload") })
			w.must(w.daemon.Reload(t.Context()))
		case 11:
			w.locked(func() { w.tell("crash") })
			stop(true)
			stop = start()
		}
	}

	time.Sleep(offBeat)
	w.setPaused(false)
	for _, node := range nodes {
		w.setFault(node, works)
		w.setHeld(node, false)
	}
	w.lease("worker3", time.Hour)
	want := []string{"guest", "switch2", "worker3"}
	// A back-off doubles from a minute, so those of a few minutes' faults are over well within this.
	for deadline := time.Now().Add(30 * time.Minute); time.Now().Before(deadline) && !slices.Equal(w.running(), want); {
		time.Sleep(interval)
	}
	w.expectRunning(want...)
}
