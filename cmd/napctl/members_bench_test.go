package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/testing/peer"
)

// BenchmarkFailover kills the leader of three, at the default settings, and times a request from then until its node is ready.
func BenchmarkFailover(b *testing.B) {
	etcd := peer.StartEtcd(b, 3)
	s := onEtcd(newSite(b, "node \"n[0-299]\" {\nwatts = 10\npower \"exec\" {}\n}"), etcd, etcdconn.DefaultTTL.String())
	s.run(0, "apply --auto-approve")
	members := map[string]*process{}
	for _, name := range []string{"a", "b", "c"} {
		members[name] = s.member(name, "")
	}
	var took []time.Duration
	for round := 0; b.Loop(); round++ {
		await(b, "three members at work", func() bool {
			all := s.members().Members
			return len(all) == 3 && !slices.ContainsFunc(all, func(m memberStatus) bool { return m.Count == 0 })
		})
		leader := s.members().Members[0]
		// One of the leader's own nodes, which must find a new member too.
		node := nodesOf(s.run(0, "status --cached --json "+leader.Nodes))[round].Name
		began := time.Now()
		members[leader.Name].signal(syscall.SIGKILL).wantExit(killed)
		s.run(0, "request "+node)
		s.awaitLine("log", "end on "+node)
		took = append(took, time.Since(began))
		members[leader.Name] = s.member(leader.Name, "")
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds(), "median-s")
	b.ReportMetric(took[len(took)-1].Seconds(), "worst-s")
}

// BenchmarkMembers holds fleets of two sizes on four members, and counts etcd's writes while nothing changes and for 100 starts.
func BenchmarkMembers(b *testing.B) {
	for _, nodes := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				holdFleet(b, nodes)
			}
		})
	}
}

func holdFleet(b *testing.B, nodes int) {
	etcd := peer.StartEtcd(b, 1)
	s := onEtcd(newSite(b, fmt.Sprintf("node \"n[1-%d]\" {\nwatts = 100\npower \"sim\" {}\n}", nodes)), etcd, etcdconn.DefaultTTL.String())
	s.run(0, "apply --auto-approve")
	client, err := etcdconn.Dial(b.Context(), "", etcdconn.Options{Endpoints: etcd.Endpoints})
	must(b, err)
	defer client.Close()
	var members []*process
	for _, name := range []string{"a", "b", "c", "d"} {
		members = append(members, s.member(name, "--interval 10s").awaitText("msg=managing"))
	}
	await(b, "four members at work", func() bool {
		all := s.members().Members
		return len(all) == 4 && !slices.ContainsFunc(all, func(m memberStatus) bool { return m.Count < nodes/5 })
	})
	// measure returns the writes, and the bytes in them, that etcd takes during some work.
	measure := func(work func()) (writes, kilobytes float64) {
		events := client.Watch(b.Context(), "/", clientv3.WithPrefix())
		work()
		_, err := client.Put(b.Context(), "/end", "")
		must(b, err)
		for news := range events {
			for _, event := range news.Events {
				if string(event.Kv.Key) == "/end" {
					return writes, kilobytes
				}
				writes, kilobytes = writes+1, kilobytes+float64(len(event.Kv.Key)+len(event.Kv.Value))/1000
			}
		}
		b.Fatal("the watch has ended")
		return 0, 0
	}
	const observations = 3
	observed := func() string {
		return decode[struct{ Observed string }](s.run(0, "status n1 --cached --json")).Observed
	}
	awaitObservations := func(n int) {
		for range n {
			last := observed()
			await(b, "an observation", func() bool {
				time.Sleep(time.Second)
				return observed() != last
			})
		}
	}
	awaitObservations(1)
	writes, kilobytes := measure(func() { awaitObservations(observations) })
	b.ReportMetric(writes/observations, "writes/observation")
	b.ReportMetric(kilobytes/observations, "kB/observation")

	var spread []string
	for i := range 100 {
		spread = append(spread, fmt.Sprint("n", 1+i*(nodes/100)))
	}
	began := time.Now()
	writes, kilobytes = measure(func() { s.run(0, "request --wait --var member=b "+strings.Join(spread, ",")) })
	b.ReportMetric(time.Since(began).Seconds(), "s/100-starts")
	b.ReportMetric(writes, "writes/100-starts")
	b.ReportMetric(kilobytes, "kB/100-starts")
	var peaks []float64
	for _, member := range members {
		if strings.Count(member.printed(), "cut off") > 0 {
			b.Errorf("a member lost its lease:\n%s", member.printed())
		}
		member.signal(syscall.SIGKILL).wantExit(killed)
		usage, _ := member.cmd.ProcessState.SysUsage().(*syscall.Rusage)
		peaks = append(peaks, float64(usage.Maxrss)*1024/1e6)
	}
	b.ReportMetric(peaks[0], "leader-MB")
	b.ReportMetric(slices.Max(peaks[1:]), "member-MB")
}
