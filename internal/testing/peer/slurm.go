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

// Slurm is a running slurmctld.
type Slurm struct {
	// Conf is the path for SLURM_CONF.
	Conf string
	t    testing.TB
}

// SlurmNodes returns the line of slurm.conf for count nodes named PREFIX1, PREFIX2 and so on. Their slurmds listen on the ports after port.
func SlurmNodes(prefix string, count, port int, attributes string) string {
	return fmt.Sprintf("NodeName=%s[1-%d] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[%d-%d] %s\n", prefix, count, port+1, port+count, attributes)
}

// StartSlurm runs munged and slurmctld until the test ends. The test must be in Isolate. settings are the nodes, and any more
// lines for slurm.conf, and gres is the text of gres.conf. Scheduling and power saving keep Slurm's defaults unless settings say otherwise.
func StartSlurm(t testing.TB, settings, gres string) *Slurm {
	t.Helper()
	munged, slurmctld, slurmd := Program(t, "munged"), Program(t, "slurmctld"), Program(t, "slurmd")
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	s := &Slurm{Conf: in("slurm.conf"), t: t}
	appendLine(t, s.Conf, strings.ReplaceAll(`ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=DIR/munge.sock
StateSaveLocation=DIR
SlurmctldLogFile=DIR/ctld.log
SlurmctldPidFile=DIR/ctld.pid
SlurmdPidFile=DIR/%n.pid
SlurmdSpoolDir=DIR/spool-%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
`, "DIR", dir)+settings+"\nPartitionName=batch Nodes=ALL Default=YES State=UP")
	if gres != "" {
		appendLine(t, in("gres.conf"), gres)
	}
	if version := run(t, exec.Command(slurmd, "-V")); strings.Fields(version)[1] >= "23.11" {
		// From this version slurmd wants a cgroup of its own from systemd.
		appendLine(t, in("cgroup.conf"), "CgroupPlugin=disabled")
	}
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

// Attach runs a node's slurmd whenever isOn says so. As on a real machine, it comes late and tells of a boot.
func (s *Slurm) Attach(node string, isOn func() bool) {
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
			if on := !over && isOn(); on && daemon == nil {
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

// Log returns what slurmctld has logged.
func (s *Slurm) Log() string {
	text, err := os.ReadFile(filepath.Join(filepath.Dir(s.Conf), "ctld.log"))
	must(s.t, err)
	return string(text)
}
