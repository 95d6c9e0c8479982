package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/fleetgen"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// trial is one instance, and each solver's result for it.
type trial struct {
	name string
	// instance builds the instance afresh. Keeping them all would enlarge the heap, and so spare the planner garbage
	// collections that it has to pay for in real use.
	instance func() (*fleetgen.Instance, error)
	// optimum is the published one, or zero.
	optimum fleet.Milliwatts

	draw, bound fleet.Milliwatts
	proven      bool
	time        time.Duration

	greedy fleet.Milliwatts
	highs  fleetgen.Solution
}

// runTrials times napctl on every instance before it starts any HiGHS.
func (b *benchmark) runTrials(ctx context.Context, trials []*trial) error {
	for _, t := range trials {
		if err := t.runNapctl(ctx); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		b.progress.Printf("%s: %s", t.name, t.describeNapctl())
	}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(b.jobs)
	for _, t := range trials {
		running.Go(func() error {
			if err := b.runReferences(ctx, t); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			return nil
		})
	}
	return running.Wait()
}

func (t *trial) runNapctl(ctx context.Context) error {
	in, err := t.instance()
	if err != nil {
		return err
	}
	allOff := slices.Repeat([]planner.Status{{Power: fleet.Off, Adopted: true}}, len(in.Fleet.Nodes))
	input := planner.Input{Fleet: in.Fleet, Demands: in.Demands, Nodes: allOff}
	t.time, err = typicalTime(ctx, func() (time.Duration, error) {
		runtime.GC()
		began := time.Now()
		plan, err := planner.Make(input)
		took := time.Since(began)
		if err != nil {
			return 0, err
		}
		t.bound, t.proven = plan.LowerBound, plan.Optimal()
		if t.draw, err = in.Check(plan.Target); err != nil {
			return 0, fmt.Errorf("in napctl's target, %w", err)
		}
		if t.draw != plan.TargetDraw {
			return 0, fmt.Errorf("napctl's target draws %s, but its plan says %s", watts(t.draw), watts(plan.TargetDraw))
		}
		return took, nil
	})
	return err
}

// typicalTime returns the median of three runs, or the first if that takes a
// second or more.
func typicalTime(ctx context.Context, run func() (time.Duration, error)) (time.Duration, error) {
	var times []time.Duration
	for len(times) == 0 || len(times) < 3 && times[0] < time.Second {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		took, err := run()
		if err != nil {
			return 0, err
		}
		times = append(times, took)
	}
	return median(times), nil
}

func (b *benchmark) runReferences(ctx context.Context, t *trial) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	in, err := t.instance()
	if err != nil {
		return err
	}
	if t.greedy, err = in.Check(in.Greedy()); err != nil {
		return fmt.Errorf("in the greedy's answer, %w", err)
	}
	solution, err := in.HiGHS(ctx, b.highs, b.timeLimit)
	if err != nil {
		return err
	}
	t.highs = *solution
	b.progress.Printf("%s: %s; %s; greedy %s", t.name, t.describeNapctl(), t.describeHiGHS(), watts(t.greedy))
	return t.contradiction()
}

// contradiction returns an error if any solver's answer is below any solver's lower bound.
func (t *trial) contradiction() error {
	switch {
	case t.bound > min(t.draw, t.greedy):
		return fmt.Errorf("napctl's bound of %s exceeds an answer of %s", watts(t.bound), watts(min(t.draw, t.greedy)))
	case t.proven && t.bound < t.draw:
		return fmt.Errorf("napctl calls %s optimal, with a bound of only %s", watts(t.draw), watts(t.bound))
	case t.highs.Found && t.bound > t.highs.Draw:
		return fmt.Errorf("napctl's bound of %s exceeds HiGHS's answer of %s", watts(t.bound), watts(t.highs.Draw))
	case t.draw < t.highs.Bound:
		return fmt.Errorf("napctl's answer of %s is below HiGHS's bound of %s", watts(t.draw), watts(t.highs.Bound))
	case t.optimum > 0 && (t.bound > t.optimum || t.draw < t.optimum):
		return fmt.Errorf("the known optimum of %s is not between napctl's %s and %s", watts(t.optimum), watts(t.bound), watts(t.draw))
	}
	return nil
}

func (t *trial) describeNapctl() string {
	return "napctl " + describe(t.draw, t.bound, t.time)
}

func (t *trial) describeHiGHS() string {
	name := "HiGHS" + phrase.If(t.highs.Killed, " (killed)")
	if !t.highs.Found {
		return name + " no answer in " + seconds(t.highs.Time)
	}
	return name + " " + describe(t.highs.Draw, t.highs.Bound, t.highs.Time)
}

func describe(draw, bound fleet.Milliwatts, took time.Duration) string {
	if draw == bound {
		return fmt.Sprintf("%s, proven, in %s", watts(draw), seconds(took))
	}
	return fmt.Sprintf("%s, bound %s, gap %s, in %s", watts(draw), watts(bound), percent(gap(draw, bound)), seconds(took))
}
