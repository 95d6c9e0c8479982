package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

const crowdSite = `
node "switch" {
  watts = 10
  power "exec" {}
}
node "n[1-50]" {
  watts     = 10
  run_needs = "switch"
  power "exec" {}
}`

func TestFiftyProcessesLoseNoUpdateAndNeverRunTwoExecutors(t *testing.T) {
	t.Parallel()
	const crowd = 50
	s := newSite(t, crowdSite)
	s.write("switch.after", `echo $PPID >>executors; sleep 0.02; echo $PPID >>executors`)
	var keepers []string
	for i := 1; i <= crowd; i++ {
		s.write(fmt.Sprintf("n%d.after", i), ". ./switch.after")
		if i%2 == 0 {
			keepers = append(keepers, fmt.Sprint("n", i))
		}
	}
	s.run(0, "apply")

	var all sync.WaitGroup
	for i := 1; i <= crowd; i++ {
		commands := []string{fmt.Sprint("request n", i), "reconcile", fmt.Sprint("request --for 9h n", i)}
		if i%2 == 1 {
			commands = append(commands, fmt.Sprint("release n", i))
		}
		var runs []*process
		for _, command := range append(commands, "reconcile --lock-timeout 10m") {
			runs = append(runs, s.prepare(command))
		}
		all.Go(func() {
			for _, run := range runs {
				if err := run.cmd.Run(); err != nil {
					t.Errorf("%v: %v\n%s", run.cmd.Args[1:], err, run.printed())
				}
			}
		})
	}
	all.Wait()

	var leased []string
	for _, node := range nodesOf(s.run(0, "status --leased --json")) {
		leased = append(leased, node.Name)
	}
	wantEqual(t, "the leased nodes", leased, keepers)
	s.wantOn("", append(keepers, "switch")...)
	history := s.run(0, "history --json").stdout.String()
	wantEqual(t, "the requests and the releases in the history",
		[]int{strings.Count(history, `"action": "request"`), strings.Count(history, `"action": "release"`)}, []int{2 * crowd, crowd / 2})
	for _, node := range keepers {
		if slices.Contains(s.lines("log"), "begin off "+node) {
			t.Errorf("%s was stopped while it was leased", node)
		}
	}
	// Each command writes its executor's pid twice, so two executors at once would take turns.
	turns := slices.Compact(s.lines("executors"))
	if len(slices.Compact(slices.Sorted(slices.Values(turns)))) != len(turns) {
		t.Errorf("executors overlapped: %s", turns)
	}
	t.Logf("%d executors switched nodes, one after the other", len(turns))
}
