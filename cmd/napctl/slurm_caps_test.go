package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// newCappedHPC rates each of the ten nodes at 500 W. Each machine logs when it has been switched, in the file "times".
// The test's cron runs every few seconds, so the cap_margin is to match.
func newCappedHPC(t *testing.T, suspendTime int) *hpc {
	t.Helper()
	h := newHPC(t, suspendTime, "", "peak_watts = 500\n  stop_takes = \"5s\"")
	h.write("settings.hcl", `settings { cap_margin = "25s" }`)
	for _, name := range hostsOf(t, hpcHosts) {
		h.write(name+".after", `echo "$(date +%s.%N) $verb $name" >>times; [ "$verb" = on ] && sleep 0.3; true`)
	}
	h.run(0, "apply --auto-approve")
	return h
}

// mostOnBetween goes by the machines' own log.
func (h *hpc) mostOnBetween(from, until time.Time) (most int) {
	h.t.Helper()
	isOff, all := map[string]bool{}, len(hostsOf(h.t, hpcHosts))
	for _, line := range append(h.lines("times"), fmt.Sprint(until.Unix(), " on none")) {
		fields := strings.Fields(line)
		seconds, err := strconv.ParseFloat(fields[0], 64)
		must(h.t, err)
		if seconds >= float64(from.Unix()) {
			most = max(most, all-len(isOff))
		}
		if seconds >= float64(until.Unix()) {
			break
		}
		delete(isOff, fields[2])
		if fields[1] == "off" {
			isOff[fields[2]] = true
		}
	}
	return most
}

func anAnnouncedCapIsMetAndKillsNoJob(t *testing.T, suspendTime int) {
	t.Helper()
	h := newCappedHPC(t, suspendTime)
	h.run(0, "adopt --all")
	// A time limit is a minute at the least, so short jobs fit before the stops for the first 25 seconds.
	announced := time.Now().Truncate(time.Second)
	from, until := announced.Add(115*time.Second), announced.Add(150*time.Second)
	h.run(0, fmt.Sprintf("cap 2kW --from %s --until %s", flagTime(from), flagTime(until))).wantText("The stops begin on")
	_, hosts, _ := strings.Cut(h.slurm.Run("scontrol", "-o", "show", "reservations"), " Nodes=")
	reserved := hostsOf(t, strings.Fields(hosts + " none")[0])
	if len(reserved) != 6 {
		t.Fatalf("the reservation has %v", reserved)
	}

	for range 10 {
		h.submit("-t 1 --exclusive", 8)
	}
	// The long jobs end in the middle of the window, so one on a reserved node would hold the cap up.
	for range 5 {
		h.submitScript("-t 10 --exclusive", fmt.Sprintf("while [ $(date +%%s) -lt %d ]; do sleep 1; done", from.Unix()+15))
	}
	h.cron("the window to close", func() bool {
		// A run every second, for minutes, would slow the other tests down.
		time.Sleep(3 * time.Second)
		if h.look() < 14 && time.Now().Before(until) {
			h.submit("-t 1 --exclusive", 8)
		}
		return time.Now().After(until)
	})
	if most := h.mostOnBetween(from, until); most != 4 {
		t.Errorf("%d nodes were on in the window, which has room for 4:\n%s", most, strings.Join(h.lines("times"), "\n"))
	}
	// This job can run only if shed nodes return.
	h.submit("-t 1 -N 6", 1)
	h.awaitJobs()
	h.wantAllCompleted()
	if left := h.slurm.Run("scontrol", "show", "reservations"); !strings.HasPrefix(left, "No ") {
		t.Errorf("a reservation is left:\n%s", left)
	}
	usedReserved := 0
	for id, job := range h.jobs {
		if job.restarts > 0 {
			t.Errorf("job %s was started again", id)
		}
		if job.state == "COMPLETED" && job.began.Before(from) && slices.Contains(reserved, job.nodes[0]) {
			usedReserved++
		}
	}
	if usedReserved == 0 {
		t.Error("no short job has used a reserved node")
	}
}

func aJobThatOutlastsTheNoticeIsNamed(t *testing.T, suspendTime int) {
	t.Helper()
	h := newCappedHPC(t, suspendTime)
	h.run(0, "adopt --all")
	first := h.submitScript("-t 5 -w a1 --exclusive", "until [ -e go ]; do sleep 0.2; done")
	h.submitScript("-t 9 -w a2 --exclusive", "until [ -e end ]; do sleep 0.2; done")
	h.cron("both jobs to run", func() bool { return h.slurm.Run("squeue", "-h", "-o", "%T") == "RUNNING\nRUNNING" })
	h.run(3, "cap 500W").wantText("Cannot be shed: the cap stays 500 W over", "a1 (job "+first+" of ")
	waiting := h.submit("-t 1 --exclusive", 1)
	h.cron("the idle nodes to go off", func() bool { return h.on() == "a[1-2]" })
	h.run(3, "reconcile").wantText("500 W over, held up by a1 (job " + first)
	h.run(0, "status").wantText(`cap "manual 1": at the last run, its nodes count as 1 kW, which is 500 W over`)

	// The node whose job ends first is drained, so the waiting job does not get it.
	h.touch("go")
	h.cron("the cap to be met", func() bool { return h.on() == "a2" })
	h.look()
	if h.jobs[waiting].state != "PENDING" {
		t.Errorf("the waiting job is %s", h.jobs[waiting].state)
	}
	h.run(0, "uncap")
	h.touch("end")
	h.awaitJobs()
	h.wantAllCompleted()
}
