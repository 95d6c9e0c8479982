package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ssh"
)

// activityScript prints what a node is doing, under the headings that activityOutput finds. It is one line, which any login shell can pass on.
// It fails if any of its programs does, and if the node has NVIDIA's driver and no nvidia-smi on its PATH.
const activityScript = `set -e; LC_ALL=C; export LC_ALL; ` +
	`echo; echo napctl:login; id -un; echo napctl:who; who; echo napctl:uptime; uptime; echo napctl:gpus; ` +
	`if command -v nvidia-smi >/dev/null; then ` +
	`smi() { out=$(nvidia-smi "$1" --format=csv,noheader,nounits) || { echo "nvidia-smi failed: $out" >&2; exit 1; }; echo "$out"; }; ` +
	`smi --query-gpu=utilization.gpu; echo napctl:compute; smi --query-compute-apps=pid; ` +
	`elif [ -e /dev/nvidiactl ]; then echo "it has an NVIDIA GPU, and no nvidia-smi on its PATH" >&2; exit 1; ` +
	`else echo napctl:compute; fi; ` +
	`echo napctl:ps; ps -A -o args=; echo napctl:end`

var (
	// A login script may print something before the first heading.
	activityOutput = regexp.MustCompile(`(?s)\nnapctl:login\n(\S+)\nnapctl:who\n(.*?)napctl:uptime\n(.*?)napctl:gpus\n(.*?)napctl:compute\n(.*?)napctl:ps\n(.+)napctl:end\n`)
	loadAverages   = regexp.MustCompile(`load averages?: +(\d+\.\d+),? +(\d+\.\d+)`)
	// sshSession is the title of the process that serves a login, such as "sshd: ada@pts/0" or "sshd-session: ada@notty".
	sshSession = regexp.MustCompile(`(?m)^sshd(?:-session)?: (\S+)@(\S+)`)
	// terminal finds a terminal or a display in a line of who.
	terminal = regexp.MustCompile(`^\S+ +(?:\S+ +)?(?:pts|tty|seat|console|vc/|:\d)`)
)

// activity is the output of activityScript.
type activity struct{ login, who, uptime, gpus, gpuProcesses, processes string }

// checkActivity returns nil only if it has seen all of the node's activity, and that is within the limits.
func checkActivity(ctx context.Context, dir string, c *fleet.SSHCheck) error {
	const maxOutput = 16 << 20
	output, err := process.Output(ctx, process.Command{Args: ssh.Command(sshOptions(c), c.Host, []string{"sh", "-c", activityScript}), Dir: dir}, maxOutput)
	if err != nil {
		return fmt.Errorf("it is not known to be idle: %w", err)
	}
	parts := activityOutput.FindStringSubmatch(string(output))
	if parts == nil {
		return errors.New("it is not known to be idle: its answer over ssh cannot be read. The login must be allowed to run sh")
	}
	a := activity{parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]}
	return cmp.Or(a.checkUsers(c), a.checkLoad(c), a.checkGPUs(c))
}

func sshOptions(c *fleet.SSHCheck) []string {
	options := []string{"-o", "ConnectTimeout=10"}
	if c.ConfigFile != "" {
		options = append(options, "-F", c.ConfigFile)
	}
	if c.User != "" {
		options = append(options, "-l", c.User)
	}
	if c.Port != 0 {
		options = append(options, "-p", strconv.Itoa(c.Port))
	}
	return options
}

// checkUsers goes by sshd's processes as well as by who, which misses a copy or a remote editor, and lists nobody on a system without utmp.
// Sessions of the check's own user that have no terminal do not count, since this check is one of them.
func (a activity) checkUsers(c *fleet.SSHCheck) error {
	var users []string
	add := func(user string, hasTerminal bool) {
		if (hasTerminal || user != a.login) && !slices.Contains(c.IgnoredUsers, user) {
			users = append(users, user)
		}
	}
	for line := range strings.Lines(a.who) {
		if fields := strings.Fields(line); len(fields) > 0 {
			add(fields[0], terminal.MatchString(line))
		}
	}
	for _, session := range sshSession.FindAllStringSubmatch(a.processes, -1) {
		add(session[1], session[2] != "notty")
	}
	if len(users) == 0 {
		return nil
	}
	slices.Sort(users)
	return errors.New("logged in: " + process.Command{}.Excerpt(strings.Join(slices.Compact(users), ", ")))
}

func (a activity) checkLoad(c *fleet.SSHCheck) error {
	averages := loadAverages.FindStringSubmatch(a.uptime)
	if averages == nil {
		return fmt.Errorf("it is not known to be idle: uptime gives no load average, but %.80q", a.uptime)
	}
	for _, text := range averages[1:] {
		// The reason leaves the figure out, so that it stays the same from one reading to the next.
		if load, err := strconv.ParseFloat(text, 64); err != nil || load > c.MaxLoad {
			return fmt.Errorf("its load average is above %g", c.MaxLoad)
		}
	}
	return nil
}

func (a activity) checkGPUs(c *fleet.SSHCheck) error {
	if a.gpus != "" && strings.TrimSpace(a.gpus) == "" {
		return errors.New("it is not known to be idle: nvidia-smi lists no GPU")
	}
	// Nothing is above 100%, so that limit also suits a GPU that reports no utilisation, as in MIG mode.
	for line := range strings.Lines(phrase.If(c.MaxGPUPercent < 100, a.gpus)) {
		switch percent, err := strconv.Atoi(strings.TrimSpace(line)); {
		case err != nil:
			return fmt.Errorf("it is not known to be idle: nvidia-smi gives %.40q for a GPU's utilisation. With max_gpu_percent = 100, only processes count", strings.TrimSpace(line))
		case percent > c.MaxGPUPercent:
			return fmt.Errorf("a GPU is more than %d%% busy", c.MaxGPUPercent)
		}
	}
	// A process that uses several GPUs is listed once for each.
	pids := collect.Set(strings.Fields(a.gpuProcesses))
	for pid := range pids {
		if _, err := strconv.Atoi(pid); err != nil {
			return fmt.Errorf("it is not known to be idle: nvidia-smi gives %.40q for the processes on its GPUs", strings.TrimSpace(a.gpuProcesses))
		}
	}
	if len(pids) > c.MaxGPUProcesses {
		return fmt.Errorf("compute processes on its GPUs: %d", len(pids))
	}
	return nil
}
