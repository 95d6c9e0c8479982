package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

// cluster is three nodes behind BMCs and a switch behind a PDU, all off.
type cluster struct {
	*site
	slurm *peer.Slurm
	pdu   *peer.PDU
	bmcs  []*peer.BMC
}

func newCluster(t *testing.T, queue string) *cluster {
	t.Helper()
	c := &cluster{pdu: peer.StartPDU(t, peer.PDUOptions{})}
	config := fmt.Sprintf(`
node "switch" {
  watts = 100
  power "snmp" {
    address   = %q
    community = %q
    model     = "apc"
    outlet    = 1
    timeout   = "30s"
  }
}
%s`, c.pdu.Address, c.pdu.Community, queue)
	for i := 1; i <= 3; i++ {
		bmc := peer.StartBMC(t, peer.BMCOptions{})
		c.bmcs = append(c.bmcs, bmc)
		config += fmt.Sprintf(`
node "n%d" {
  watts     = %d
  run_needs = "switch"
  power "ipmi" {
    address  = %q
    username = %q
    password = %q
    timeout  = "30s"
  }
  ready "tcp" { address = "127.0.0.1:%d" }
}`, i, 200+i, bmc.Address, bmc.Username, bmc.Password, 17000+i)
	}
	c.site = newSite(t, config)
	return c
}

func (c *cluster) startSlurm(nodeState, settings string) {
	c.slurm = peer.StartSlurm(c.t, peer.SlurmNodes("n", len(c.bmcs), 17000, "State="+nodeState)+settings, "")
	c.env = append(c.env, "SLURM_CONF="+c.slurm.Conf)
	for i, bmc := range c.bmcs {
		c.slurm.Attach(fmt.Sprint("n", i+1), bmc.Power)
	}
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("napctl printed:\n%s\n%s\n%s", c.transcript.String(),
				c.slurm.Run("sinfo", "-N", "-o", "%N %T %E"), c.slurm.Run("squeue", "-t", "all", "-o", "%i %T %R %V %S %e"))
		}
	})
}

func (c *cluster) submit(args ...string) {
	c.slurm.Run("sbatch", append(args, "-o", c.path("job.out"), "--wrap", "echo ran on $SLURM_JOB_NODELIST")...)
}

// wantOneRoundTrip checks by the devices' own logs that the switch was on around each of some nodes, and that no other was touched.
func (c *cluster) wantOneRoundTrip(nodes ...int) {
	c.t.Helper()
	outlet := c.pdu.Commands()
	if len(outlet) != 2 || c.pdu.PowerBySnmpget(1) {
		c.t.Fatalf("the switch got %v", outlet)
	}
	for i, bmc := range c.bmcs {
		if !slices.Contains(nodes, i+1) {
			wantEqual(c.t, fmt.Sprint("the commands to n", i+1), commandsOf(bmc), nil)
			continue
		}
		wantEqual(c.t, fmt.Sprint("the commands to n", i+1), commandsOf(bmc), []string{"on", "shutdown"})
		if got := bmc.Commands(); got[0].At.Before(outlet[0].At) || got[1].At.After(outlet[1].At) || bmc.PowerByIpmitool() {
			c.t.Errorf("n%d got %v, and the switch %v", i+1, got, outlet)
		}
	}
}

func TestSlurmWakesAndSuspendsThroughNapctl(t *testing.T) {
	t.Parallel()
	if !peer.Isolate(t, builtVariable+"="+binary) {
		return
	}
	c := newCluster(t, `
queue "slurm" {
  nodes      = "n[1-3]"
  power_save = true
}`)
	c.run(0, "apply")
	for _, verb := range []string{"resume", "suspend", "fail"} {
		script := fmt.Sprintf("#!/bin/sh\nexport GORACE=atexit_sleep_ms=0\nexec %s -C %s slurm %s \"$1\" >>%[2]s/calls 2>&1\n", binary, c.dir, verb)
		must(t, os.WriteFile(c.path(verb), []byte(script), 0o700))
	}
	c.startSlurm("CLOUD", strings.ReplaceAll(`ResumeProgram=DIR/resume
SuspendProgram=DIR/suspend
ResumeFailProgram=DIR/fail
SuspendTime=3
SuspendTimeout=30
ResumeTimeout=60
PrivateData=cloud`, "DIR", c.dir))
	t.Cleanup(func() { t.Log(c.lines("calls")) })

	c.slurm.Run("sbatch", "-N2", "-D", c.dir, "-o", "job.out", "--wrap", "echo runs on $SLURM_JOB_NODELIST; while [ ! -e done ]; do sleep 0.1; done")
	await(t, "the switch", func() bool { return c.pdu.Power(1) })
	c.run(0, "reconcile --lock-timeout 1m")
	c.awaitLine("job.out", "runs on n[1-2]")
	c.run(0, "apply --all-off --auto-approve --lock-timeout 1m").wantText("No changes.", "Slurm has it as allocated")
	c.run(0, "unpause")
	c.touch("done")
	await(t, "the switch to go off", func() bool { return !c.pdu.Power(1) })
	c.wantOneRoundTrip(1, 2)
}

func TestNapctlWakesAndDrainsForSlurmsQueue(t *testing.T) {
	t.Parallel()
	if !peer.Isolate(t, builtVariable+"="+binary) {
		return
	}
	c := newCluster(t, `queue "slurm" { nodes = "n[1-3]" }`)
	// Slurm alone tells when a node is up.
	c.write("main.hcl", regexp.MustCompile(`ready "tcp" .*`).ReplaceAllString(strings.Join(c.lines("main.hcl"), "\n"), ""))
	c.startSlurm("UNKNOWN", "")
	c.slurm.Run("scontrol", "update", "nodename=n1", "state=drain", "reason=bad memory")
	c.slurm.Run("scontrol", "update", "nodename=n[2-3]", "state=down", "reason=Not responding")
	c.run(0, "validate --connect").wantText(`queue "slurm"`, "5 answered, 0 failed")
	c.run(0, "apply").wantText("No changes.")
	cron := func(until func() bool) {
		await(t, "cron", func() bool {
			time.Sleep(200 * time.Millisecond)
			c.run(0, "reconcile")
			return until()
		})
	}

	c.submit("-N2")
	cron(func() bool { return len(c.pdu.Commands()) == 2 })
	c.awaitLine("job.out", "ran on n[2-3]")
	c.wantOneRoundTrip(2, 3)
	wantEqual(t, "the drains", strings.Split(c.slurm.Run("sinfo", "-hN", "-o", "%N %E"), "\n"),
		[]string{"n1 bad memory", "n2 napctl: power saving", "n3 napctl: power saving"})

	// The wrapper wakes the node that the job names. Somebody else's drain outlasts a start, and keeps its node on.
	c.write("job.sh", "#!/bin/sh\n#SBATCH -w n3\nwhile [ ! -e done ]; do sleep 0.1; done\n")
	c.run(0, "sbatch job.sh").wantText("Submitted batch job 2")
	c.run(0, "run --nodes n1 -- true")
	// Until Slurm has heard from n1, its unknown state would keep it on, with or without the drain.
	await(t, "n1 to register", func() bool {
		return strings.Contains(c.slurm.Run("scontrol", "show", "node", "n1"), "State=IDLE+DRAIN ")
	})
	cron(func() bool { return c.slurm.Run("squeue", "-ho", "%T") == "RUNNING" })
	c.run(0, "status --leased").wantText("n3", "job 2")
	for _, command := range []string{"restart n3", "stop n3"} {
		c.run(3, command+" --auto-approve").wantText("running_jobs: it would kill job 2 of root")
	}
	c.touch("done")
	cron(func() bool { return !c.bmcs[2].Power() })
	c.run(0, "why n1").wantText("somebody else has taken it out of service (bad memory)")
	wantEqual(t, "the commands to n1", commandsOf(c.bmcs[0]), []string{"on"})
	wantEqual(t, "the commands to n3", commandsOf(c.bmcs[2]), []string{"on", "shutdown", "on", "shutdown"})
}
