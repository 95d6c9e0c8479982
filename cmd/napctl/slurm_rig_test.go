package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
)

// hpc is a real Slurm with unlike nodes, whose machines are those of machine.sh. Its scheduler has Slurm's default settings.
type hpc struct {
	*site
	slurm     *peer.Slurm
	powerSave bool
	// jobs has the last that was seen of each job, since Slurm forgets one five minutes after its end.
	jobs map[string]slurmJob
	// boots has, by node, when it was seen to come on.
	mu    sync.Mutex
	boots map[string][]time.Time
}

type slurmJob struct {
	state, name string
	nodes       []string
	began       time.Time
	restarts    int
}

var hpcNodes = []struct {
	prefix       string
	count, watts int
	attributes   string
}{
	{"a", 3, 100, "CPUs=4 RealMemory=8000 Features=old,rack1"},
	{"b", 3, 110, "CPUs=4 RealMemory=8000 Features=old,rack2,ib"},
	{"m", 2, 250, "Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=64000 TmpDisk=90000 Features=new,rack2,ib Gres=fpga:1"},
	{"t", 1, 300, "CPUs=8 RealMemory=32000 Features=new,rack1 Gres=gpu:t4:2"},
	{"g", 1, 500, "CPUs=8 RealMemory=32000 Features=new,rack1,ib Gres=gpu:a100:2"},
}

const (
	hpcHosts = "a[1-3],b[1-3],m[1-2],t1,g1"
	hpcGres  = `NodeName=t1 Name=gpu Type=t4 File=/dev/null,/dev/zero
NodeName=g1 Name=gpu Type=a100 File=/dev/null,/dev/zero
NodeName=m[1-2] Name=fpga Count=1 Flags=CountOnly`
)

// hpcFiles returns the node blocks, each with some more lines, and the same nodes for slurm.conf.
func hpcFiles(lines string) (config, conf string) {
	conf = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=500\nGresTypes=gpu,fpga\n"
	for i, kind := range hpcNodes {
		config += fmt.Sprintf("node \"%s[1-%d]\" {\n  watts = %d\n  start_takes = \"6s\"\n  %s\n}\n", kind.prefix, kind.count, kind.watts, lines)
		conf += peer.SlurmNodes(kind.prefix, kind.count, 17000+10*i, kind.attributes)
	}
	return config, conf
}

// newHPC starts with every node on and adopted. queue has more attributes for the queue block, and node for each node block.
// suspendTime is for Slurm's power saving, and 0 has napctl read the queue.
func newHPC(t *testing.T, suspendTime int, queue, node string) *hpc {
	t.Helper()
	config, conf := hpcFiles("power \"exec\" {}\n  " + node)
	config += fmt.Sprintf("queue \"slurm\" {\n  power_save = %t\n  %s\n}\n", suspendTime > 0, cmp.Or(queue, `nodes = "`+hpcHosts+`"`))
	h := &hpc{site: newSite(t, config), powerSave: suspendTime > 0, jobs: map[string]slurmJob{}, boots: map[string][]time.Time{}}
	if h.powerSave {
		for setting, verb := range map[string]string{"ResumeProgram": "resume", "SuspendProgram": "suspend", "ResumeFailProgram": "fail"} {
			script := fmt.Sprintf("#!/bin/sh\nexport GORACE=atexit_sleep_ms=0 PATH=%q\nexec >>%s/calls 2>&1\necho \"$(date +%%T) %s $1\"\nexec %s -C %[2]s slurm %[3]s \"$1\"\n",
				os.Getenv("PATH"), h.dir, verb, binary)
			must(t, os.WriteFile(h.path(verb), []byte(script), 0o700))
			conf += setting + "=" + h.path(verb) + "\n"
		}
		conf += fmt.Sprintf("SuspendTime=%d\n", suspendTime)
	}
	h.slurm = peer.StartSlurm(t, conf, hpcGres)
	h.env = append(h.env, "SLURM_CONF="+h.slurm.Conf)
	for _, name := range hostsOf(t, hpcHosts) {
		h.touch(name + ".on")
		h.attach(name)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("napctl printed:\n%s\nSlurm called:\n%s\nslurmctld logged:\n%s\n%s\n%s", h.transcript.String(), strings.Join(h.lines("calls"), "\n"), h.slurm.Log(),
				h.slurm.Run("sinfo", "-N", "-o", "%N %T %E"), h.slurm.Run("squeue", "-t", "all", "-o", "%i %T %R %V %S %e %j"))
		}
	})
	h.run(0, "apply --auto-approve")
	await(t, "the nodes to register", func() bool {
		time.Sleep(time.Second)
		return h.slurm.Run("sinfo", "-h", "-o", "%T") == "idle"
	})
	return h
}

// attach has a node's slurmd run while its machine is on, unless the file NODE.hung is there.
func (h *hpc) attach(name string) {
	wasOn := true
	h.slurm.Attach(name, func() bool {
		isOn := h.exists(name + ".on")
		if isOn && !wasOn {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.boots[name] = append(h.boots[name], time.Now())
		}
		wasOn = isOn
		return isOn && !h.exists(name+".hung")
	})
	// A machine takes a moment to shut down, and a restart could otherwise go unseen.
	h.write(name+".after", `[ "$verb" = on ] && sleep 0.3; true`)
}

func (h *hpc) exists(file string) bool {
	_, err := os.Stat(h.path(file))
	return err == nil
}

func hostsOf(t testing.TB, list string) (names []string) {
	t.Helper()
	if list == "" {
		return nil
	}
	hosts, err := fleet.ExpandHosts(list)
	must(t, err)
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

// on returns the host list of the machines that are on.
func (h *hpc) on() string {
	return fleet.FoldHosts(slices.DeleteFunc(hostsOf(h.t, hpcHosts), func(name string) bool { return !h.exists(name + ".on") }))
}

// submit takes sbatch's options, which are split at spaces, and returns the job's ID.
func (h *hpc) submit(options string, seconds int) string {
	h.t.Helper()
	return h.submitScript(options, fmt.Sprint("sleep ", seconds))
}

// submitScript is submit for a job that runs a shell script in the site's directory.
func (h *hpc) submitScript(options, script string) string {
	h.t.Helper()
	args := append([]string{"--parsable", "-D", h.dir, "-o", os.DevNull, "-J", strings.ReplaceAll(options, " ", "_")}, strings.Fields(options)...)
	return h.slurm.Run("sbatch", append(args, "--wrap", script)...)
}

// nodeState returns a node's state and reason, as sinfo shows them.
func (h *hpc) nodeState(name string) string {
	return h.slurm.Run("sinfo", "-h", "-n", name, "-o", "%T %E")
}

// look notes the jobs, and ends the test if one has failed or a node is down. It returns how many jobs have not ended.
func (h *hpc) look() (left int) {
	h.t.Helper()
	for line := range strings.Lines(h.slurm.Run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-r", "-t", "all", "-O", "JobArrayID:0|,State:0|,Name:0|,NodeList:0|,StartTime:0|,RestartCnt:0")) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		last := len(fields) - 1
		began, _ := strconv.ParseInt(fields[last-1], 10, 64)
		restarts, _ := strconv.Atoi(fields[last])
		job := slurmJob{state: fields[1], name: strings.Join(fields[2:last-2], "|"), nodes: hostsOf(h.t, strings.TrimSuffix(fields[last-2], "(null)")), began: time.Unix(began, 0), restarts: restarts}
		h.jobs[fields[0]] = job
		switch job.state {
		case "PENDING", "CONFIGURING", "RUNNING", "COMPLETING":
			left++
		case "COMPLETED", "CANCELLED":
		default:
			h.t.Fatalf("job %s (%s) is %s", fields[0], job.name, job.state)
		}
	}
	if states := h.slurm.Run("sinfo", "-h", "-o", "%N %T %E"); strings.Contains(states, " down") {
		h.t.Fatalf("a node is down:\n%s", states)
	}
	return left
}

// cron reconciles every second until isDone. Exit code 3 is let pass, since a test may have demand that is unmet on purpose.
//
// isDone must be a state that lasts. It is not asked while a reconcile runs, and a reconcile can take over a whole boot from Slurm's resume.
func (h *hpc) cron(what string, isDone func() bool) {
	h.t.Helper()
	// This allows for a job that is requeued twice, since Slurm holds it back for two minutes each time.
	for deadline := time.Now().Add(7 * time.Minute); ; time.Sleep(time.Second) {
		h.look()
		if isDone() {
			return
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("gave up waiting for %s", what)
		}
		if p := h.start("reconcile").awaitEnd(); !slices.Contains([]int{0, 3}, p.cmd.ProcessState.ExitCode()) {
			h.t.Fatalf("reconcile failed:\n%s", p.printed())
		}
	}
}

func (h *hpc) awaitJobs() {
	h.t.Helper()
	h.cron("the jobs to end", func() bool { return h.look() == 0 })
}

// awaitAllOff also waits for Slurm to see the nodes so.
func (h *hpc) awaitAllOff() {
	h.t.Helper()
	h.cron("every node to go off", func() bool {
		return h.on() == "" && (!h.powerSave || h.slurm.Run("sinfo", "-h", "-o", "%T") == "idle~")
	})
}

func (h *hpc) awaitState(node, want string) {
	h.t.Helper()
	h.cron(node+" to be "+want, func() bool { return regexp.MustCompile("^" + want + "$").MatchString(h.nodeState(node)) })
}

// wantAllCompleted also wants each job to have run only once.
func (h *hpc) wantAllCompleted() {
	h.t.Helper()
	for id, job := range h.jobs {
		if job.state != "COMPLETED" || job.restarts > 0 {
			h.t.Errorf("job %s (%s) is %s, after %d restarts", id, job.name, job.state, job.restarts)
		}
	}
}

// countBoots returns the starts so far, and those after which the node ran no job.
func (h *hpc) countBoots() (woken int, unused []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for node, boots := range h.boots {
		isUsed := map[int]bool{}
		for _, job := range h.jobs {
			if slices.Contains(job.nodes, node) {
				later, _ := slices.BinarySearchFunc(boots, job.began.Add(time.Second), time.Time.Compare)
				isUsed[later-1] = true
			}
		}
		for i, boot := range boots {
			if !isUsed[i] {
				unused = append(unused, node+" at "+boot.Format(time.TimeOnly))
			}
		}
		woken += len(boots)
	}
	return woken, unused
}

// onRealSlurm runs cases side by side, each in its own namespaces. They spend their time waiting for Slurm, and t.Parallel would run only one for each core.
func onRealSlurm(t *testing.T, cases map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, body := range cases {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				if peer.Isolate(t, builtVariable+"="+binary) {
					body(t)
				}
			})
		})
	}
	running.Wait()
}
