package fleetgen

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
)

// Solution is HiGHS's result for an instance. Draws are the whole fleet's, standby included.
type Solution struct {
	// Found says whether there is an answer, which draws Draw.
	Found bool
	Draw  fleet.Milliwatts
	// On lists the answer's nodes, and has passed Check. It is nil if Killed.
	On []fleet.NodeID
	// Bound is HiGHS's lower bound on the draw, which it works out in floating point.
	Bound  fleet.Milliwatts
	Proven bool
	// Time is HiGHS's own figure, in hundredths of a second, which leaves out
	// reading the program. If Killed, it is the time limit.
	Time time.Duration
	// Killed says that HiGHS overran its limit by far, as its presolve can.
	// Draw and Bound are then the last that it logged.
	Killed bool
}

// HiGHS solves the instance with the given highs program, on one thread, until
// it has a proof or reaches the limit. An instance with no answer is an error.
func (in *Instance) HiGHS(ctx context.Context, program string, limit time.Duration) (*Solution, error) {
	// The constant allows for reading the largest programs on a busy machine.
	return in.runHiGHS(ctx, program, limit, limit+limit/2+20*time.Second)
}

// highsRun is what HiGHS has written. If it was killed, it has written no answer.
type highsRun struct {
	log, answer string
	killed      bool
}

// runHiGHS solves a program in the LP format.
func runHiGHS(ctx context.Context, program string, lp []byte, limit, killAfter time.Duration) (run highsRun, err error) {
	dir, err := os.MkdirTemp("", "napctl-highs-")
	if err != nil {
		return run, err
	}
	defer os.RemoveAll(dir)
	model, options, answer := filepath.Join(dir, "model.lp"), filepath.Join(dir, "options"), filepath.Join(dir, "answer")
	settings := fmt.Appendf(nil, "mip_rel_gap = 0\nthreads = 1\ntime_limit = %f\nlog_file = %s\n", limit.Seconds(), filepath.Join(dir, "log"))
	if err := errors.Join(os.WriteFile(model, lp, 0o600), os.WriteFile(options, settings, 0o600)); err != nil {
		return run, err
	}

	deadline, cancel := context.WithTimeout(ctx, killAfter)
	defer cancel()
	command := exec.CommandContext(deadline, program, "--options_file", options, "--solution_file", answer, model)
	command.WaitDelay = time.Second
	// HiGHS exits with 1 when it reaches its limit, so its report decides.
	output, runErr := command.CombinedOutput()
	run.log = string(output)
	switch status := reported(run.log, "Status"); {
	case ctx.Err() != nil:
		return run, ctx.Err()
	case runErr != nil && deadline.Err() != nil:
		run.killed = true
		return run, nil
	case status == "":
		return run, errors.Join(fmt.Errorf("%s gave no report: %q", program, run.log[max(0, len(run.log)-300):]), runErr)
	case status != "Optimal" && status != "Time limit reached":
		return run, fmt.Errorf("HiGHS ended with the status %q", status)
	}
	text, err := os.ReadFile(answer)
	run.answer = string(text)
	return run, err
}

func (in *Instance) runHiGHS(ctx context.Context, program string, limit, killAfter time.Duration) (*Solution, error) {
	run, err := runHiGHS(ctx, program, in.lp(), limit, killAfter)
	if err != nil {
		return nil, err
	}
	log := run.log
	if run.killed {
		return in.lastProgress(log, limit), nil
	}
	s := &Solution{Proven: reported(log, "Status") == "Optimal"}
	s.Bound, _ = in.drawAt(reported(log, "Dual bound"))
	seconds, _, _ := strings.Cut(reported(log, "Timing"), " ")
	if s.Time, err = time.ParseDuration(seconds + "s"); err != nil {
		return nil, fmt.Errorf("reading HiGHS's timing: %w", err)
	}
	_, s.Found = in.drawAt(reported(log, "Primal bound"))
	if !s.Found {
		return s, nil
	}
	if s.On, err = readAnswer(run.answer, len(in.Fleet.Nodes)); err != nil {
		return nil, err
	}
	if s.Draw, err = in.Check(s.On); err != nil {
		return nil, fmt.Errorf("in HiGHS's answer, %w", err)
	}
	if s.Proven || s.Bound > s.Draw {
		s.Bound = s.Draw
	}
	return s, nil
}

// reported returns the value of a line in the report that ends HiGHS's log.
func reported(log, name string) string {
	_, report, _ := strings.Cut(log, "Solving report")
	for line := range strings.Lines(report) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), name+" "); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// progressLine matches a row of HiGHS's search table: the share explored, the
// bound, the best answer, and later the time.
var progressLine = regexp.MustCompile(`(?m)\d% +(\S+) +(\S+) .*\ds\r?$`)

func (in *Instance) lastProgress(log string, limit time.Duration) *Solution {
	bound, best := "", ""
	for _, match := range progressLine.FindAllStringSubmatch(log, -1) {
		bound, best = match[1], match[2]
	}
	s := &Solution{Time: limit, Killed: true}
	s.Bound, _ = in.drawAt(bound)
	if draw, found := in.drawAt(best); found {
		s.Draw, s.Found = draw, true
	}
	return s
}

// drawAt turns a value of the objective into a draw. One that is not a finite
// number gives the draw with everything off, and false.
func (in *Instance) drawAt(objective string) (fleet.Milliwatts, bool) {
	var standby fleet.Milliwatts
	for i := range in.Fleet.Nodes {
		standby += in.Fleet.Nodes[i].StandbyWatts
	}
	value, err := strconv.ParseFloat(objective, 64)
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return standby, false
	}
	// Answers are whole numbers, so a bound rounds up unless its excess is noise.
	const noise = 0.01
	return standby + fleet.Milliwatts(math.Ceil(max(value, 0)-noise))*in.objectiveUnit(), true
}

// readAnswer returns the nodes that are on in a solution file, in order.
func readAnswer(text string, nodes int) ([]fleet.NodeID, error) {
	primal, _, _ := strings.Cut(text, "# Rows")
	var on []fleet.NodeID
	for line := range strings.Lines(primal) {
		if !strings.HasPrefix(line, "x") {
			continue
		}
		var variable int
		var value float64
		if _, err := fmt.Sscanf(line, "x%d %g", &variable, &value); err != nil {
			return nil, fmt.Errorf("reading %q in HiGHS's answer: %w", line, err)
		}
		if variable < nodes && value > 0.5 {
			on = append(on, fleet.NodeID(variable))
		}
	}
	slices.Sort(on)
	return on, nil
}
