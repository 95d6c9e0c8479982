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

// Run runs one of Slurm's programs, and returns its standard output.
func (s *Slurm) Run(program string, args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(run(s.t, s.command(Program(s.t, program), args...)))
}

// A machine spends firmwareTakes before its kernel starts, and kernelTakes before its slurmd does. Slurm counts in
// whole seconds, so each is long enough to keep a boot apart from what Slurm heard before and after it.
const (
	firmwareTakes = 2 * time.Second
	kernelTakes   = 3 * time.Second
)

// bootedSlurmd is a slurmd on a machine whose uptime is kernelTakes. With "slurmd -b" in its place the uptime would start
// at 0, and rounding would at times put the boot after the first registration, which Slurm takes for a second boot.
func (s *Slurm) bootedSlurmd(unshare, slurmd, node string) (*exec.Cmd, error) {
	text, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return nil, err
	}
	var uptime float64
	if _, err := fmt.Sscan(string(text), &uptime); err != nil {
		return nil, err
	}
	offset := fmt.Sprintf("--boottime=%d", int(kernelTakes.Seconds())-int(uptime))
	daemon := s.command(unshare, "--time", offset, "--fork", "--kill-child", slurmd, "-D", "-N", node)
	return daemon, daemon.Start()
}

// Attach runs a node's slurmd whenever the machine behind a BMC is on. As on a real machine, it comes late and tells of a boot.
func (s *Slurm) Attach(node string, bmc *BMC) {
	unshare, slurmd, ended := Program(s.t, "unshare"), Program(s.t, "slurmd"), make(chan struct{})
	if exec.Command(unshare, "--time", "--fork", "true").Run() != nil {
		Missing(s.t, "this needs time namespaces, which came with Linux 5.6")
	}
	s.t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		var daemon *exec.Cmd
		for over := false; !over; time.Sleep(50 * time.Millisecond) {
			over = s.t.Context().Err() != nil
			if on := !over && bmc.Power(); on && daemon == nil {
				time.Sleep(firmwareTakes + kernelTakes)
				var err error
				daemon, err = s.bootedSlurmd(unshare, slurmd, node)
				if err != nil {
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
