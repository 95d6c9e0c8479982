package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Slurm is a running slurmctld with the nodes n1, n2 and so on, of one CPU each.
type Slurm struct {
	// Conf is the path for SLURM_CONF.
	Conf string
	t    testing.TB
}

// StartSlurm runs munged and slurmctld until the test ends. The test must be in
// Isolate. settings are more lines for slurm.conf, and nodeState is the nodes' first.
func StartSlurm(t testing.TB, nodes int, nodeState, settings string) *Slurm {
	t.Helper()
	munged, slurmctld := Program(t, "munged"), Program(t, "slurmctld")
	Program(t, "slurmd")
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	s := &Slurm{Conf: in("slurm.conf"), t: t}
	appendLine(t, s.Conf, strings.ReplaceAll(fmt.Sprintf(`ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=DIR/munge.sock
StateSaveLocation=DIR
SlurmctldPidFile=DIR/ctld.pid
SlurmdPidFile=DIR/%%n.pid
SlurmdSpoolDir=DIR/spool-%%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/linear
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PrivateData=cloud
NodeName=n[1-%d] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-%d] CPUs=1 State=%s
PartitionName=batch Nodes=ALL Default=YES State=UP
%s`, nodes, 17000+nodes, nodeState, settings), "DIR", dir))
	run(t, exec.Command(Program(t, "mungekey"), "-c", "-k", in("munge.key")))
	start(t, exec.Command(munged, "-F", "-f", "--key-file="+in("munge.key"), "--socket="+in("munge.sock"),
		"--pid-file="+in("munge.pid"), "--seed-file="+in("munge.seed")), func() bool {
		_, err := os.Stat(in("munge.sock"))
		return err == nil
	})
	const controllerPort = 6817
	start(t, s.command(slurmctld, "-D", "-i"), func() bool { return accepts(controllerPort) })
	return s
}

func (s *Slurm) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "SLURM_CONF="+s.Conf)
	return cmd
}

// Run runs one of Slurm's programs, and returns what it printed.
func (s *Slurm) Run(program string, args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(run(s.t, s.command(Program(s.t, program), args...)))
}

// bootTakes is long enough for Slurm, which counts in seconds, to see that a node has rebooted.
const bootTakes = 2 * time.Second

// Attach runs a node's slurmd whenever the machine behind a BMC is on. As on a real machine, it comes late and tells of a boot.
func (s *Slurm) Attach(node string, bmc *BMC) {
	slurmd, ended := Program(s.t, "slurmd"), make(chan struct{})
	s.t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		var daemon *exec.Cmd
		for over := false; !over; time.Sleep(50 * time.Millisecond) {
			over = s.t.Context().Err() != nil
			if on := !over && bmc.Power(); on && daemon == nil {
				time.Sleep(bootTakes)
				daemon = s.command(slurmd, "-D", "-b", "-N", node)
				if err := daemon.Start(); err != nil {
					s.t.Error(err)
					return
				}
			} else if !on && daemon != nil {
				_ = daemon.Process.Signal(syscall.SIGKILL)
				_, daemon = daemon.Wait(), nil
			}
		}
	}()
}
