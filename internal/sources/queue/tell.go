package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/planner"
)

// maxUpdates is how many nodes are updated at once. Slurm's share one command.
const maxUpdates = 1024

// teller works out what to tell a scheduler of each node.
type teller struct {
	*source
	sources.News
	workspace *workspace.Workspace
	// unusable says why a node cannot be started, and surplus which cap has no room for one.
	unusable, surplus map[fleet.NodeID]string
}

// Tell implements sources.Scheduler.
func (s *source) Tell(ctx context.Context, w *workspace.Workspace, news sources.News) error {
	listed, err := s.list(ctx)
	if err != nil {
		return fault.Mark(fmt.Errorf("%s has not been told, since it cannot be read: %w", s.Name(), err), sources.ErrNotListed)
	}
	t := teller{s, news, w, planner.Unusable(planner.Input{Fleet: s.site.Fleet, Nodes: news.Statuses}), nil}
	windows := caps.New(s.site).Windows(news.Ledger.Ledger, news.At, reservedAhead)
	share := room{teller: t}
	var unshared error
	if s.isUnderAny(windows) {
		jobs, _ := s.client.Jobs(ctx) // Without them, each job is taken to have no end. The poll reports why.
		share = t.newRoom(listed, jobs)
		t.surplus, unshared = share.toDrain()
	} else {
		windows = nil
	}
	errs := make([]error, len(s.Nodes()))
	wait.All(len(errs), maxUpdates, func(i int) {
		id := s.Nodes()[i]
		if node, err := s.find(listed, id, &news.Records[id]); err == nil {
			errs[i] = t.forgetEndedDrain(ctx, id, node)
			if errs[i] == nil && node.Service != scheduler.DrainedByOthers {
				errs[i] = t.tell(ctx, id, node)
			}
		}
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, sources.ErrNeedsLock) }); i >= 0 {
		return fmt.Errorf("%s has not been told the state of %s: %w", s.Name(), s.nameOf(s.Nodes()[i]), errs[i])
	}
	if unshared == nil {
		unshared = share.reserve(ctx, windows)
	}
	if unshared != nil {
		return fmt.Errorf("%s has not been told which nodes a cap has no room for: %w", s.Name(), unshared)
	}
	return cmp.Or(errs...)
}

// forgetEndedDrain keeps somebody else's later drain from passing for napctl's. Without the lock, a drain could be just beginning.
func (t teller) forgetEndedDrain(ctx context.Context, id fleet.NodeID, node scheduler.Node) error {
	if t.Records[id].DrainedNote == "" || node.Service == scheduler.DrainedByNapctl || t.MayResume == nil || !t.MayResume(id) {
		return nil
	}
	return t.edit(ctx, t.workspace, id, func(r *state.Record) { r.DrainedNote = "" })
}

func (t teller) tell(ctx context.Context, id fleet.NodeID, node scheduler.Node) error {
	record, status := &t.Records[id], t.Statuses[id]
	maintenance := t.Ledger.DrainingFor[id].DrainReason(*record)
	switch {
	case node.Sleep == scheduler.Waking:
		// Its job would wait for ResumeTimeout, and the node then go DOWN.
		if reason := t.obstacle(id); reason != "" && !record.Starting && (record.LastSeen == fleet.Off || record.FailedStart.Count > 0) {
			return t.powerDown(ctx, id, node, reason)
		}
		if record.LastSeen == fleet.On && !record.Starting && t.isWaitedForInVain(ctx, id, node) {
			return t.powerDown(ctx, id, node, "Slurm waits for its boot, and it is running already")
		}
		return nil
	case record.Starting || node.Sleep == scheduler.SuspendDue:
		return nil
	case maintenance != "":
		return t.keepDrained(ctx, id, node, maintenance)
	case t.surplus[id] != "" && status.Power == fleet.On && !isAsleep(node):
		return t.keepDrained(ctx, id, node, t.surplus[id])
	case record.LastSeen == fleet.Off && !node.HasJobs || t.Ledger.IsAbsent(id):
		return t.tellOff(ctx, id, node)
	case status.Power == fleet.On && status.Phase == planner.Steady && record.Quarantine == "":
		return t.tellRunning(ctx, id, node)
	case node.Service == scheduler.DrainedByNapctl || isAsleep(node) || record.Quarantine != "":
		return t.keepDrained(ctx, id, node, cmp.Or(phrase.If(!record.Stopping, t.obstacle(id)), node.Reason, scheduler.PowerSaving))
	default:
		return nil // Doubt about its power takes no work from a node.
	}
}

// isWaitedForInVain reports whether Slurm goes on waiting for a node whose slurmd is running.
func (t teller) isWaitedForInVain(ctx context.Context, id fleet.NodeID, node scheduler.Node) bool {
	// A slurmd that has only just started is about to register.
	const registrationTakes = 3 * time.Second
	if !isListening(ctx, t.workspace.Dir, node) || !wait.For(ctx, registrationTakes) {
		return false
	}
	later, record, err := t.read(ctx, t.workspace, id)
	return err == nil && later.Sleep == scheduler.Waking && !record.Starting
}

func (t teller) tellOff(ctx context.Context, id fleet.NodeID, node scheduler.Node) error {
	switch reason := t.obstacle(id); {
	case !t.PowerSave || reason != "" && isAsleep(node):
		return t.keepDrained(ctx, id, node, cmp.Or(reason, scheduler.PowerSaving))
	case !isAsleep(node):
		// Slurm would send it jobs without calling for it. Its SuspendProgram brings the next Tell.
		if err := t.keepDrained(ctx, id, node, cmp.Or(reason, scheduler.PowerSaving)); err != nil || reason != "" {
			return err
		}
		return t.powerDown(ctx, id, node, "it is off")
	case node.Service == scheduler.DrainedByNapctl || node.HasStaleMark:
		return t.resume(ctx, t.workspace, id, node)
	case node.Sleep == scheduler.Asleep && node.IsSilent:
		// Slurm would not wake it after the next `scontrol reconfigure`, and only another suspension clears the flag. Under
		// the drain no job can land on it meanwhile.
		if err := t.keepDrained(ctx, id, node, scheduler.PowerSaving); err != nil {
			return err
		}
		return t.powerDown(ctx, id, node, "Slurm has it as not responding")
	default:
		return nil
	}
}

func (t teller) tellRunning(ctx context.Context, id fleet.NodeID, node scheduler.Node) error {
	record, hold := &t.Records[id], t.Ledger.HoldOf[id]
	// Slurm ignores a slurmd that starts before SuspendTimeout has passed, and does not hear from it again.
	isUnheard := node.Sleep == scheduler.Asleep && hold == nil && !record.Suspended && isListening(ctx, t.workspace.Dir, node)
	isRegistered, staysOn := checkRegistered(node, record) == nil, record.Suspended && t.StopsAreDone || isUnheard
	isDrainedForCause := node.Service == scheduler.DrainedByNapctl && node.Reason != scheduler.PowerSaving
	switch {
	case isAsleep(node) && hold != nil && isDrainedForCause && (record.Drift || record.Since.After(hold.Since)):
		// It has been off under its hold, as below.
		return t.keepDrained(ctx, id, node, t.describeHold(hold))
	case isAsleep(node) && !staysOn:
		// If Slurm resumed it now, it would wait for a boot that never comes.
		return t.keepDrained(ctx, id, node, cmp.Or(node.Reason, scheduler.PowerSaving))
	case isAsleep(node):
	case record.Hooks.FailedResume.Count > 0 && isRegistered && !node.HasStaleMark:
		// A node that Slurm has woken is in service before its hooks run.
		return t.keepDrained(ctx, id, node, record.Hooks.FailedResume.Cause)
	case node.Service == scheduler.InService && !node.HasStaleMark || !isRegistered:
		return nil
	case hold != nil && !node.HasStaleMark:
		// It has been off under its hold, and whoever has switched it on may be at work on it.
		return t.keepDrained(ctx, id, node, t.describeHold(hold))
	}
	if record.Hooks.ArePending() && t.site.Fleet.Nodes[id].HasHooks() {
		return nil
	}
	if t.MayResume == nil {
		return sources.ErrNeedsLock
	}
	if !t.MayResume(id) {
		return nil
	}
	return t.resumeRunning(ctx, t.workspace, id, node)
}

func (t teller) keepDrained(ctx context.Context, id fleet.NodeID, node scheduler.Node, reason string) error {
	// PBS may have had room for only the beginning of the reason, or for none.
	reason = oneLine(reason)
	if node.Service == scheduler.DrainedByNapctl && (node.Reason == reason || node.HasNoRoomForMark ||
		t.slurm == nil && node.Reason != scheduler.PowerSaving && strings.HasPrefix(reason, node.Reason)) {
		return nil
	}
	return t.drain(ctx, t.workspace, id, node, reason)
}

func (t teller) powerDown(ctx context.Context, id fleet.NodeID, node scheduler.Node, why string) error {
	return t.workspace.Journal(ctx, t.nameOf(id), state.ActionDrain, phrase.WithReason("Slurm is to take it as powered down", why), func() error {
		return t.slurm.PowerDown(ctx, node)
	})
}

// obstacle says why napctl would not start a node for a job, if it would not.
func (t teller) obstacle(id fleet.NodeID) string {
	record, hold := &t.Records[id], t.Ledger.HoldOf[id]
	switch {
	case hold != nil:
		return t.describeHold(hold)
	case record.Quarantine != "":
		return record.Quarantine
	case t.Statuses[id].BackedOff:
		return "start failed: " + record.FailedStart.Cause
	case t.unusable[id] != "":
		return "it " + t.unusable[id]
	case t.Paused != "":
		return t.Paused
	case t.At.Before(record.Since.Add(t.site.Fleet.Nodes[id].MinOff)):
		return "min_off"
	default:
		return t.surplus[id]
	}
}

func (teller) describeHold(hold *state.Hold) string {
	// `napctl stop` puts its name before the reason, and sinfo shows only the first 20 characters.
	if inner, isStop := strings.CutPrefix(hold.Reason, "napctl stop ("); isStop {
		return strings.TrimSuffix(inner, ")")
	}
	return cmp.Or(hold.Reason, "held by "+hold.By)
}

// oneLine makes a text fit for a reason. Quotes and semicolons mean something to the schedulers' commands, and to napctl's mark.
func oneLine(text string) string {
	const longest = 120
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) || strings.ContainsRune(`"'`, r) }), " ")
	return cmp.Or(strings.TrimSpace(fmt.Sprintf("%.*s", longest, strings.ReplaceAll(text, ";", ","))), "held")
}
