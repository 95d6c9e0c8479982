package main

import (
	"flag"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/util/collect"
)

var (
	slurmJobs = flag.Int("slurm-jobs", 0, "submit so many mixed jobs to the real Slurm, and use the default patience (default: one job of each kind)")
	slurmSeed = flag.Uint64("slurm-seed", 1, "the seed for the order and the bursts of those jobs")
)

// suspendSoon is a SuspendTime for tests that wait for Slurm to suspend nodes, and suspendNever one for those that do not.
const suspendSoon, suspendNever = 10, 3600

func TestOnARealSlurm(t *testing.T) {
	t.Parallel()
	onRealSlurm(t, map[string]func(*testing.T){
		"MixedJobs":                      func(t *testing.T) { everyJobRuns(t, 0) },
		"MixedJobsWithPowerSave":         func(t *testing.T) { everyJobRuns(t, suspendSoon) },
		"HiddenRequirement":              func(t *testing.T) { aHiddenRequirementIsFound(t, 0) },
		"HiddenRequirementWithPowerSave": func(t *testing.T) { aHiddenRequirementIsFound(t, suspendSoon) },
		"Truth":                          func(t *testing.T) { slurmIsToldTheTruth(t, 0) },
		"TruthWithPowerSave":             func(t *testing.T) { slurmIsToldTheTruth(t, suspendSoon) },
		"Pilot":                          aPilotWakesNothingForOtherRacks,
		"PilotWithPowerSave":             nodesThatStayOnStayInService,
		"SwitchedOnByHandWithPowerSave":  aNodeThatSlurmHasIgnoredComesBack,
		"ReconfiguredWithPowerSave":      suspendedNodesWakeAfterAReconfigure,
		"FailedBootWithPowerSave":        aFailedBootCountsTowardsQuarantine,
		"OwnCommandsWithPowerSave":       anAdministratorsOwnCommandsStand,
		"AnnouncedCap":                   func(t *testing.T) { anAnnouncedCapIsMetAndKillsNoJob(t, 0) },
		"AnnouncedCapWithPowerSave":      func(t *testing.T) { anAnnouncedCapIsMetAndKillsNoJob(t, suspendNever) },
		"CapHeldUp":                      func(t *testing.T) { aJobThatOutlastsTheNoticeIsNamed(t, 0) },
		"CapHeldUpWithPowerSave":         func(t *testing.T) { aJobThatOutlastsTheNoticeIsNamed(t, suspendNever) },
		"Rolling":                        func(t *testing.T) { aRollingRestartKillsNoJob(t, 0) },
		"RollingWithPowerSave":           func(t *testing.T) { aRollingRestartKillsNoJob(t, suspendNever) },
	})
}

// jobKinds has sbatch's options for each kind of job. The always-on cluster can run every one.
var jobKinds = []string{
	"-n 1",
	"-n 10",
	"-N 2 --ntasks-per-node=2 -c 2",
	"-N 2-3",
	"--exclusive",
	"--mem=20G",
	"-c 4 --mem-per-cpu=12G",
	"--tmp=50G",
	"--gres=gpu:a100:1",
	"--gres=gpu:t4:2",
	"--gpus=3",
	"-n 2 --gpus-per-task=1 --cpus-per-gpu=2 --mem-per-gpu=10G",
	"--gres=fpga:1",
	"-C new&ib",
	"-C (old|new)&rack2",
	"-N 4 -C [rack1|rack2] --exclusive",
	"-N 3 -C [old*2&new*1]",
	"-C new*1",
	"-w b3",
	"-x a[1-3],b[1-2] -C old",
	"--array=1-6%4 -c 2",
	"-n 1 -C old : -n 1 --gres=gpu:1",
	"--begin=now+10",
	inReservation,
}

const inReservation = "--reservation"

func everyJobRuns(t *testing.T, suspendTime int) {
	h, rng := newHPC(t, suspendTime, "", ""), rand.New(rand.NewPCG(*slurmSeed, 0))
	h.write("settings.hcl", `settings { start_margin = "10s" }`)
	h.run(0, "apply --auto-approve")
	h.run(0, "adopt --all")
	h.awaitAllOff()

	var kinds []string
	for len(kinds) < max(*slurmJobs, len(jobKinds)) {
		kinds = append(kinds, jobKinds...)
	}
	rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	total := len(kinds)
	for len(kinds) > 0 {
		// The short form has two bursts.
		size := len(jobKinds) / 2
		if *slurmJobs > 0 {
			size = 1 + rng.IntN(10)
		}
		burst := kinds[:min(size, len(kinds))]
		kinds = kinds[len(burst):]
		for _, kind := range collect.Filter(burst, func(kind string) bool { return kind != inReservation }) {
			h.submit("-t 1 "+kind, 5+rng.IntN(6))
		}
		h.awaitJobs()
		if slices.Contains(burst, inReservation) {
			h.runInReservation()
		}
		if rng.IntN(2) == 0 && *slurmJobs > 0 {
			h.awaitAllOff()
		}
	}
	h.awaitAllOff()
	h.wantAllCompleted()
	h.run(0, "reconcile --lock-timeout 1m")
	woken, unused := h.countBoots()
	used := woken - len(unused)
	t.Logf("%d jobs: %d nodes woken and %d used, which is %.2f times. Not used: %v", total, woken, used, float64(woken)/float64(used), unused)
	// The short form uses some 15 nodes, so that a few which Slurm passes over make much of a difference.
	if most := map[bool]float64{true: 1.25, false: 2}[*slurmJobs > 0]; float64(woken) > most*float64(used) {
		t.Errorf("that is more than %.2f times", most)
	}
}

// runInReservation wants the reserved node ready when the reservation begins, and not woken for a job that would overrun it.
func (h *hpc) runInReservation() {
	h.awaitAllOff()
	const ahead = 40 * time.Second
	begins := time.Now().Add(ahead)
	h.slurm.Run("scontrol", "create", "reservation", "reservationname=class", "starttime=now+40", "duration=10", "nodes=a1", "users=root")
	inside, long := h.submit("-t 1 --reservation=class", 2), h.submit("-t 60 -C old", 2)
	h.cron("the long job to end", func() bool { return h.jobs[long].state == "COMPLETED" })
	h.cron("the reserved node to be ready", func() bool { return regexp.MustCompile(`^(idle|reserved|mixed) `).MatchString(h.nodeState("a1")) })
	if time.Now().After(begins.Add(ahead / 2)) {
		h.t.Errorf("a1 was ready only %s after its reservation began", time.Since(begins))
	}
	h.awaitJobs()
	wantEqual(h.t, "the reserved job's nodes", h.jobs[inside].nodes, []string{"a1"})
	h.slurm.Run("scontrol", "delete", "reservationname=class")
}

func aHiddenRequirementIsFound(t *testing.T, suspendTime int) {
	queue := `nodes = "` + hpcHosts + `"
  jobs_command = ["sh", "-c", "squeue --json | sed -E 's/\"(features|tres_per_node)\": *\"[^\"]*\"/\"\\1\": \"\"/'"]`
	if *slurmJobs == 0 {
		queue += "\n  patience = \"20s\""
	}
	h := newHPC(t, suspendTime, queue, "")
	h.run(0, "adopt --all")
	h.awaitAllOff()
	job := h.submit("--gres=gpu:a100:1 -C ib", 2)
	h.awaitJobs()
	wantEqual(t, "the job's nodes", h.jobs[job].nodes, []string{"g1"})
	h.awaitAllOff()
	h.wantAllCompleted()
	woken, _ := h.countBoots()
	t.Logf("%d nodes woken", woken)
	if want := map[bool]int{true: 1, false: len(hpcNodes)}[h.powerSave]; woken != want {
		t.Errorf("want %d: the boots are %v", want, h.boots)
	}
}

func slurmIsToldTheTruth(t *testing.T, suspendTime int) {
	h := newHPC(t, suspendTime, "", "timeout = \"20s\"\n  quarantine_after = 1")
	h.run(0, "adopt --all")
	// Slurm has not suspended this one.
	h.prepareCommand(exec.Command(binary, "stop", "g1", "--reason", "DIMM swap", "--auto-approve", "--lock-timeout", "1m")).launch().wantExit(0)
	h.awaitState("g1", `drained.? DIMM swap \[napctl\]`)
	h.cron("the others to go off", func() bool { return h.on() == "" })

	gpu := h.submit("--gres=gpu:a100:1", 1)
	h.awaitState("g1", `drained.? DIMM swap \[napctl\]`)
	h.run(3, "reconcile --lock-timeout 1m").wantText("job "+gpu+" of root", "g1 is held off")
	h.run(0, "status").wantText("SCHEDULER", "drain", `Waiting for nodes in queue "slurm": 1 job`)

	// No cron comes between the pause and the job.
	h.run(0, "pause --reason audit")
	wantContains(t, h.nodeState("t1"), "paused by root")
	small := h.submit("--gres=gpu:t4:1", 1)
	time.Sleep(5 * time.Second)
	h.look()
	wantEqual(t, "the jobs' states", []string{h.jobs[gpu].state, h.jobs[small].state}, []string{"PENDING", "PENDING"})
	h.run(0, "unpause")
	h.run(0, "unhold g1")
	h.awaitJobs()
	h.wantAllCompleted()

	h.cron("t1 to go off", func() bool { return h.on() == "" })
	h.touch("t1.hung")
	unlucky := h.submit("--gres=gpu:t4:1", 1)
	h.awaitState("t1", `drained.? boot failed once \[napctl\]`)
	h.cron("t1 to go off", func() bool { return h.on() == "" })
	h.remove("t1.hung")
	// Slurm would have a requeued job wait for two minutes, so another takes its place.
	h.cron("the job to wait again", func() bool { return h.jobs[unlucky].state == "PENDING" })
	h.slurm.Run("scancel", unlucky)
	h.run(0, "unquarantine t1")
	h.submit("--gres=gpu:t4:1", 1)
	h.awaitJobs()
	h.awaitAllOff()
}

func aPilotWakesNothingForOtherRacks(t *testing.T) {
	h := newHPC(t, 0, `nodes = "b[1-3]"`, "")
	// The other racks stay on even though they are adopted, since nothing would drain them.
	h.run(0, "adopt --all")
	h.cron("the pilot to go off", func() bool { return h.on() == "a[1-3],g1,m[1-2],t1" })
	h.run(0, "why a1").wantText("napctl drains only the nodes of a queue block")
	for _, kind := range []string{"-n 1", "--gres=gpu:2", "--gres=gpu:2", "--gres=gpu:2"} {
		h.submit(kind, 3)
		h.run(0, "reconcile")
	}
	h.awaitJobs()
	if woken, _ := h.countBoots(); woken != 0 {
		t.Errorf("the boots are %v", h.boots)
	}
	h.submit("-C old&ib", 1)
	h.awaitJobs()
	h.wantAllCompleted()
	wantEqual(t, "the other nodes' states", []string{h.slurm.Run("sinfo", "-h", "-n", "a[1-3],g1,m[1-2],t1", "-o", "%T")}, []string{"idle"})

	// The pilot shrinks while its nodes are asleep.
	h.cron("the pilot to go off", func() bool { return h.on() == "a[1-3],g1,m[1-2],t1" })
	h.write("main.hcl", strings.Replace(strings.Join(h.lines("main.hcl"), "\n"), `nodes = "b[1-3]"`, `nodes = "b1"`, 1))
	h.run(0, "apply --auto-approve")
	h.run(0, "status").wantText("no job can run on b[2-3]")
}

// Slurm suspends every node, and napctl may stop only b1 and b2.
func nodesThatStayOnStayInService(t *testing.T) {
	h := newHPC(t, suspendSoon, `nodes = "b[1-3],t1"`, "")
	h.run(0, "adopt b[1-2],t1")
	h.run(0, "hold t1")
	h.slurm.Run("scontrol", "update", "nodename=a2", "state=drain", "reason=debug")
	h.run(0, "validate --connect").wantText("Slurm may suspend b3, and napctl may not, since they are not adopted", "Slurm may suspend a[1-3],g1,m[1-2], and napctl may not")
	h.cron("Slurm to suspend the nodes", func() bool { return h.on() == "a[1-3],b3,g1,m[1-2],t1" })
	for _, node := range []string{"b3", "t1", "a1", "b1"} {
		h.submit("-w "+node, 1)
	}
	// On a busy controller a job may be requeued once, as slurm.Client.Revive explains.
	h.awaitJobs()
	wantEqual(t, "the nodes that booted", slices.Collect(maps.Keys(h.boots)), []string{"b1"})

	// After an administrator's own resume, Slurm is sure to wait for the boot of a node that has stayed on.
	h.awaitState("a2", "drained~ debug")
	h.slurm.Run("scontrol", "update", "nodename=a2", "state=resume")
	job := h.submit("-w a2", 1)
	h.cron("the job to be requeued", func() bool { return h.jobs[job].restarts > 0 })
	h.cron("napctl to say why", func() bool { return strings.Contains(strings.Join(h.lines("calls"), "\n"), "a2 is running already") })
}

// A technician switches a node on again while Slurm is still powering it down, and so ignores its slurmd.
func aNodeThatSlurmHasIgnoredComesBack(t *testing.T) {
	h := newHPC(t, suspendSoon, "", "")
	h.run(0, "adopt --all")
	h.awaitAllOff()
	long := h.submitScript("-w g1", "until [ -e job.ends ]; do sleep 0.2; done")
	h.cron("the job to run", func() bool { return h.jobs[long].state == "RUNNING" })
	stop := h.prepareCommand(exec.Command(binary, "stop", "g1", "--when-idle", "--reason", "DIMM swap", "--auto-approve")).launch()
	await(t, "the drain", func() bool { return strings.HasPrefix(h.nodeState("g1"), "draining DIMM swap (stop by root)") })
	h.run(0, "why g1").wantText("a stop by root waits for it (DIMM swap)")
	h.touch("job.ends")
	stop.wantExit(0)
	// Slurm's lease on the node lasts until SuspendTime, and is no unmet demand.
	h.run(0, "reconcile --lock-timeout 1m")
	h.run(0, "why g1").wantText("g1 is held by root", "DIMM swap")

	h.awaitState("g1", `drained% .*`)
	h.touch("g1.on")

	// Another node comes on under its hold before Slurm suspends it.
	h.submit("-w t1", 1)
	h.awaitJobs()
	h.run(0, "stop t1 --reason fan --auto-approve --lock-timeout 1m")
	h.touch("t1.on")
	h.awaitState("t1", `drained~ fan \[napctl\]`)

	h.awaitState("g1", `drained~ DIMM swap \[napctl\]`)
	h.run(0, "unhold g1,t1")
	h.submit("-w g1,t1", 1)
	h.awaitJobs()
	h.wantAllCompleted()
	if len(h.boots["g1"]) != 2 {
		t.Errorf("want g1 booted for the first job and by hand: %v", h.boots)
	}
}

// After a reconfigure, Slurm uses no node that has the flag NOT_RESPONDING, even if it has suspended that node itself.
func suspendedNodesWakeAfterAReconfigure(t *testing.T) {
	h := newHPC(t, suspendSoon, "", "")
	h.run(0, "adopt --all")
	h.awaitAllOff()
	h.run(0, "hold a2")
	h.run(0, "unhold a2")
	if nodes := h.slurm.Run("scontrol", "show", "nodes"); strings.Contains(nodes, "NOT_RESPONDING") {
		t.Errorf("napctl has left the flag:\n%s", nodes)
	}
	// An administrator's own resume sets the flag.
	h.slurm.Run("scontrol", "update", "nodename=a3", "state=drain", "reason=fan")
	h.slurm.Run("scontrol", "update", "nodename=a3", "state=resume")
	h.slurm.Run("scontrol", "reconfigure")
	for _, node := range []string{"a1", "a2", "a3"} {
		h.submit("-w "+node, 1)
	}
	h.awaitJobs()
	h.wantAllCompleted()
}

// Slurm gives up on the node and suspends it, which must not pass for the end of its boot.
func aFailedBootCountsTowardsQuarantine(t *testing.T) {
	h := newHPC(t, suspendSoon, "", "timeout = \"15s\"\n  quarantine_after = 2")
	h.run(0, "adopt --all")
	h.awaitAllOff()
	h.touch("t1.hung")
	h.submit("-w t1", 1)
	h.awaitState("t1", `drained~ start failed: .* \[napctl\]`)
	h.run(0, "state export").wantText(`"failed_boots": 1`)
}

// No cron runs between these steps.
func anAdministratorsOwnCommandsStand(t *testing.T) {
	h := newHPC(t, suspendSoon, "", `after_start { command = ["test", "!", "-e", "${each.name}.refused"] }`)
	h.run(0, "adopt --all")
	h.awaitAllOff()
	update := func(node string, settings ...string) {
		h.slurm.Run("scontrol", append([]string{"update", "nodename=" + node}, settings...)...)
	}
	awaitState := func(node, want string) {
		await(t, node+" to be "+want, func() bool {
			time.Sleep(200 * time.Millisecond)
			return regexp.MustCompile("^" + want).MatchString(h.nodeState(node))
		})
	}

	// Slurm 22.05 erases the reason for a drain when the node boots, whoever has drained it. Slurm 25.11 keeps it.
	h.run(0, "hold a2")
	h.touch("a2.on")
	awaitState("a2", "drained (Node unexpectedly rebooted|.*napctl)")
	h.remove("a2.on")
	h.run(0, "unhold a2")
	awaitState("a2", "idle~")

	h.run(0, "hold a1")
	h.run(0, "unhold a1")
	update("a1", "state=drain", "reason=fan")
	update("a1", "state=power_up")
	awaitState("a1", "drained#")
	awaitState("a1", "drained[%~]")

	// Slurm has a node that it wakes in service before the node's hooks run.
	h.touch("a3.refused")
	update("a3", "state=power_up")
	awaitState("a3", `drained .*after_start.* \[napctl\]`)
	wantContains(t, h.nodeState("a1"), "drained")

	// Slurm waits for the boot of a held node that it has suspended, and that has stayed on.
	update("b1", "state=power_up")
	awaitState("b1", "idle none")
	h.run(0, "hold b1")
	update("b1", "state=drain", "reason=debug")
	awaitState("b1", "drained~")
	h.run(0, "unhold b1")
	update("b1", "state=resume")
	job, began := h.submit("-w b1", 1), time.Now()
	await(t, "the job to be requeued", func() bool {
		time.Sleep(time.Second)
		h.look()
		return h.jobs[job].restarts > 0
	})
	if log := h.slurm.Log(); strings.Contains(log, "ResumeTimeout") {
		t.Errorf("Slurm has waited for b1 for %s", time.Since(began))
	}
}

func aRollingRestartKillsNoJob(t *testing.T, suspendTime int) {
	h := newHPC(t, suspendTime, "", `linger = "1h"`)
	h.run(0, "adopt --all")
	rng := rand.New(rand.NewPCG(*slurmSeed, 1))
	const restart = "restart " + hpcHosts + " --rolling 3 --auto-approve"
	stream := func(until func() bool) {
		h.cron("the restart", func() bool {
			for left := h.look(); left < 8; left++ {
				h.submit([]string{"-n 1", "-n 3", "--exclusive", "-N 2", "--gres=gpu:1"}[rng.IntN(5)], 3+rng.IntN(5))
			}
			if out := strings.Fields(h.slurm.Run("sinfo", "-h", "-N", "-t", "drain", "-o", "%N")); len(out) > 3 {
				t.Fatalf("%v are out of service at once", out)
			}
			return until()
		})
	}
	stream(func() bool { return len(h.jobs) > 0 })
	first := h.start(restart)
	stream(func() bool {
		woken, _ := h.countBoots()
		return woken >= 5 || first.hasEnded()
	})
	first.signal(syscall.SIGKILL).wantExit(killed)
	second := h.start(restart)
	stream(second.hasEnded)
	second.wantExit(0).wantText("Resuming the restart", "10 done")
	h.awaitJobs()
	h.wantAllCompleted()
	t.Logf("%d jobs ran meanwhile", len(h.jobs))
	for _, node := range hostsOf(t, hpcHosts) {
		if len(h.boots[node]) != 1 {
			t.Errorf("%s booted at %v", node, h.boots[node])
		}
		h.awaitState(node, "idle none")
	}
}
