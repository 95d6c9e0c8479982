// Package slurm reads Slurm's nodes, jobs, reservations and settings, and changes the states of its nodes.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/wait"
)

// gatherTime lets the steps that begin together share one command.
const gatherTime = 20 * time.Millisecond

// Client is a scheduler.Client, with the further commands that Slurm's power saving calls for.
type Client struct {
	programs scheduler.Programs
	// updates has a batcher of node names for each list of settings.
	mu      sync.Mutex
	updates map[string]*batch.Batcher[string, struct{}]
	// nodesForm is the first of the ways to list the nodes that this Slurm may have.
	nodesForm atomic.Int32
}

// New runs nothing.
func New(programs scheduler.Programs) *Client {
	// A user's defaults for these commands would hide jobs and nodes. Without SLURM_BITSTR_LEN, a long list of an array's tasks is cut short.
	programs.Unset = []string{"SQUEUE_", "SINFO_", "SCONTROL_"}
	programs.Setenv = []string{"SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"}
	return &Client{programs: programs, updates: map[string]*batch.Batcher[string, struct{}]{}}
}

// hasScontrol is false where the block has its own command for the nodes, as on a host that reaches Slurm only through slurmrestd.
func (c *Client) hasScontrol() bool { return len(c.programs.NodesCommand) == 0 }

// Nodes implements scheduler.Client.
func (c *Client) Nodes(ctx context.Context) (nodes []scheduler.Node, err error) {
	var listed []nodeRecord
	p := c.programs
	if !c.hasScontrol() {
		listed, err = scheduler.Read(ctx, p, p.NodesCommand, decodeNodes)
	} else {
		listed, err = c.listNodes(ctx)
		c.markReservedForCaps(ctx, listed)
	}
	for i := range listed {
		nodes = append(nodes, listed[i].node(p.PowerSave))
	}
	return nodes, err
}

// listNodes finds the form that this Slurm has. From 23.02 scontrol lists nodes as JSON, in 21.08 and 22.05 sinfo
// does, and an older Slurm has only text.
func (c *Client) listNodes(ctx context.Context) (listed []nodeRecord, err error) {
	p := c.programs
	forms := []struct {
		args  []string
		parse func(io.Reader) ([]nodeRecord, error)
	}{
		{p.Command("scontrol", "--all", "--json", "show", "nodes"), decodeNodes},
		{p.Command("sinfo", "--all", "--json"), decodeNodes},
		{p.Command("scontrol", "--all", "--oneliner", "show", "nodes"), scanNodes},
	}
	for i := c.nodesForm.Swap(0); int(i) < len(forms); i++ {
		if listed, err = scheduler.Read(ctx, p, forms[i].args, forms[i].parse); err == nil {
			c.nodesForm.Store(i)
		}
		if !lacksJSON(err) {
			break
		}
	}
	return listed, err
}

// noJSON matches what a command says if it is too old for --json, or was built without it.
var noJSON = regexp.MustCompile(`(?i)--json|serializer|json plugin`)

// lacksJSON is also true of Slurm 23.02 with no slurmdbd, which breaks off its list in the first job, at the name of the QOS.
func lacksJSON(err error) bool {
	return errors.As(err, new(*process.ExitError)) && noJSON.MatchString(err.Error()) || err != nil && strings.Contains(err.Error(), "(slurmdb_")
}

// Jobs implements scheduler.Client.
func (c *Client) Jobs(ctx context.Context) ([]scheduler.Job, error) {
	p := c.programs
	settings, _ := c.Settings(ctx) // Without them, requests are read by Slurm's usual settings.
	read := func(args []string, each func(io.Reader, func(*jobRecord) error) error) ([]scheduler.Job, error) {
		return scheduler.Read(ctx, p, args, func(output io.Reader) ([]scheduler.Job, error) {
			list := newJobList(settings)
			err := each(output, list.add)
			return list.finish(), err
		})
	}
	if len(p.JobsCommand) > 0 {
		return read(p.JobsCommand, decodeJobs)
	}
	if err := c.checkJobsVisible(ctx, settings); err != nil {
		return nil, err
	}
	jobs, err := read(p.Command("squeue", "--all", "--json"), decodeJobs)
	if !lacksJSON(err) {
		return jobs, err
	}
	details, err := scheduler.Read(ctx, p, p.Command("scontrol", "--all", "--oneliner", "show", "jobs"), scanDetails)
	if err != nil {
		return nil, err
	}
	return read(p.Command("squeue", "--all", "--noheader", "--noconvert", "--Format="+squeueFormat()), func(output io.Reader, each func(*jobRecord) error) error {
		return scanJobs(output, details, each)
	})
}

// Cycle implements scheduler.Client.
func (c *Client) Cycle(ctx context.Context) time.Duration {
	settings, _ := c.Settings(ctx) // Without them, Slurm's defaults are the best guess.
	return settings.cycle()
}

// Drain implements scheduler.Client. Slurm requeues the job of a node that is Waking.
func (c *Client) Drain(ctx context.Context, node scheduler.Node, reason string) error {
	return c.update(ctx, node, "state=drain", "reason="+scheduler.Mark(reason))
}

// Resume implements scheduler.Client.
//
// "state=resume" marks a drained node NOT_RESPONDING until its slurmd answers. A suspended node would keep that flag, and
// after the next `scontrol reconfigure` Slurm would never wake it. "state=idle" ends the drain without the flag.
func (c *Client) Resume(ctx context.Context, node scheduler.Node) error {
	switch {
	case node.HasStaleMark:
		return c.update(ctx, node, "reason="+noReason)
	case node.Sleep == scheduler.Asleep:
		return c.update(ctx, node, "state=idle")
	case node.Sleep == scheduler.Suspending:
		// The node is off already, so the resume that follows may end its SuspendTimeout.
		if err := c.update(ctx, node, "state=idle"); err != nil {
			return err
		}
		_ = c.update(context.WithoutCancel(ctx), node, "state=resume") // Slurm refuses it if the timeout has just ended by itself.
		return nil
	default:
		return c.update(ctx, node, "state=resume")
	}
}

// PowerDown has Slurm take a node as asleep, and call its SuspendProgram. For a node that is Waking, Slurm gives up at
// once and requeues its jobs, where it would otherwise wait for ResumeTimeout and then set the node DOWN.
func (c *Client) PowerDown(ctx context.Context, node scheduler.Node) error {
	if node.Sleep == scheduler.Waking {
		return c.update(ctx, node, "state=power_down_force")
	}
	return c.update(ctx, node, "state=power_down")
}

// Revive tells Slurm that a node which it has suspended is running after all, and puts the node in service.
//
// Slurm never contacts a suspended node, and has no command for this. A resume of its own would wait for a boot that
// never comes. But the state FUTURE clears the flags of power saving, and a resume from there asks slurmd to register.
// Slurm refuses FUTURE for a node that has a job. One scontrol does both, so that napctl's death cannot come between them.
//
// On a busy controller, slurmd's answer to that request may overtake the registration. Slurm would then still call for the
// node when it gives it a job. So the node stays drained for a moment, and each further resume has slurmd register once more.
func (c *Client) Revive(ctx context.Context, node scheduler.Node) error {
	const registrationTakes = 2 * time.Second
	register := fmt.Sprintf("update nodename=%s state=resume\nupdate nodename=%[1]s state=drain reason=%q\n", node.Name, scheduler.Mark(scheduler.PowerSaving))
	p := c.programs
	for _, p.Stdin = range []string{"update nodename=" + node.Name + " state=future\n" + register, register} {
		if err := p.Run(context.WithoutCancel(ctx), p.Command("scontrol")); err != nil {
			return err
		}
		wait.For(ctx, registrationTakes)
	}
	return c.update(context.WithoutCancel(ctx), node, "state=resume")
}

func (c *Client) update(ctx context.Context, node scheduler.Node, settings ...string) error {
	key := strings.Join(settings, " ")
	c.mu.Lock()
	if c.updates[key] == nil {
		c.updates[key] = &batch.Batcher[string, struct{}]{Window: gatherTime, Run: func(ctx context.Context, names []string) []batch.Result[struct{}] {
			args := append([]string{"update", "nodename=" + fleet.FoldHosts(names)}, settings...)
			return batch.All[struct{}](len(names), c.programs.Run(ctx, c.programs.Command("scontrol", args...)))
		}}
	}
	batcher := c.updates[key]
	c.mu.Unlock()
	_, err := batcher.Do(ctx, node.Name)
	return err
}
