package wrappers

import (
	"bufio"
	"os"
	"regexp"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// Submitter is a program that submits a job.
type Submitter struct {
	// Kind is that of a queue block.
	Kind      string
	syntax    syntax
	directive string
	hostsOf   func([]option) []string
	receipt   *regexp.Regexp
}

// sbatchSwitches are sbatch's long options that take no value, or only after an equals sign.
var sbatchSwitches = []string{
	"consolidate-segments", "contiguous", "exclusive", "get-user-env", "help", "hold", "ignore-pbs", "nice", "no-kill", "no-requeue",
	"oom-kill-step", "overcommit", "oversubscribe", "parsable", "propagate", "quiet", "reboot", "requeue", "resv-ports", "spread-job",
	"spread-segments", "stepmgr", "test-only", "usage", "use-min-nodes", "verbose", "version", "wait",
}

// The submitters.
var (
	Sbatch = Submitter{
		"slurm", syntax{letters: "AaBbCcDdeFGiJLMmNnopqStwx", long: sbatchSwitches, longInverted: true, stopsAtOperand: true}, "#SBATCH", slurmHosts,
		regexp.MustCompile(`(?m)^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?$`),
	}
	Qsub = Submitter{
		"pbs", syntax{letters: "aAbcCdDeFjJkKlLmMNopPqrRStTuvwW", stopsAtOperand: true}, "#PBS", pbsHosts,
		regexp.MustCompile(`(?m)^(\d+)(?:\[\])?(?:\.\S+)?$`),
	}
)

// Hosts returns the nodes that the arguments name, or else those that the script's directives do.
func (s Submitter) Hosts(args []string) []string {
	options, operands := s.syntax.parse(args)
	if hosts := s.hostsOf(options); len(hosts) > 0 || len(operands) == 0 {
		return hosts
	}
	// A pipe can be read only once.
	if info, err := os.Stat(operands[0]); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	options, _ = s.syntax.parse(s.directives(operands[0]))
	return s.hostsOf(options)
}

// directives reads up to the first command, as the schedulers do. A script that cannot be read is theirs to report.
func (s Submitter) directives(path string) (args []string) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if line != "" && line[0] != '#' {
			break
		}
		if rest, isDirective := strings.CutPrefix(line, s.directive); isDirective {
			rest, _, _ = strings.Cut(rest, " #")
			args = append(args, strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(rest))...)
		}
	}
	return args
}

// IsInteractive reports whether the program needs the terminal, and ends only with its job.
func (s Submitter) IsInteractive(args []string) bool {
	options, _ := s.syntax.parse(args)
	return s.Kind == "pbs" && len(valuesOf(options, "I")) > 0
}

// JobID finds the number of the job in what the program printed, or returns "".
func (s Submitter) JobID(output string) string {
	if match := s.receipt.FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

func slurmHosts(options []option) (names []string) {
	for _, list := range valuesOf(options, "w", "nodelist") {
		hosts, _ := fleet.ExpandHosts(list) // A faulty list is sbatch's to report.
		names = nil
		for _, host := range hosts {
			names = append(names, host.Name)
		}
	}
	return names
}

// pbsHosts reads "nodes=a:ppn=2+b", "select=1:host=a" and "host=a".
func pbsHosts(options []option) (names []string) {
	for resource := range strings.SplitSeq(strings.Join(valuesOf(options, "l"), ","), ",") {
		kind, value, _ := strings.Cut(resource, "=")
		for chunk := range strings.SplitSeq(value, "+") {
			for i, part := range strings.Split(chunk, ":") {
				name, host, _ := strings.Cut(part, "=")
				if kind == "select" && (name == "host" || name == "vnode") {
					names = append(names, host)
				} else if (kind == "nodes" || kind == "host") && i == 0 && strings.Trim(part, "0123456789") != "" {
					names = append(names, part)
				}
			}
		}
	}
	return names
}
