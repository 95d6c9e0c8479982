package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/queue/pack"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// What napctl reads of a job is only a guess, and the scheduler is the judge. If a job goes on waiting while its nodes
// sit idle, their kind is ruled out for it, and one set of each other kind is started. Once every kind has failed the
// job is unmet demand, and after a rest a new round begins with nodes that have not been tried.

const (
	// The first rest lasts so many times the patience. Each doubles the last, up to longestRest.
	firstRest   = 10
	longestRest = 4 * time.Hour
	// maxProbes bounds the sets of each kind in a round. It doubles from one, so that a single node which differs unseen is found in the end.
	maxProbes = 16
)

// trials is state.Trials at work.
type trials struct {
	*packing
	byJob map[string]*trial
	// wasIdle has, by its place, since when the last poll had a node as idle for waiting jobs. isIdle is the same for this poll.
	wasIdle, isIdle map[int]time.Time
}

// trial is a state.JobTrial. It never changes, and is nil for jobs that have had no verdict.
type trial struct {
	failed, tried []int
	rounds        int
	restsUntil    time.Time
}

// keyOf makes a job's ID, such as "7[1]", fit for a host list.
func keyOf(job *scheduler.Job) string { return "job" + withoutBrackets.Replace(job.IDs[0]) }

var withoutBrackets = strings.NewReplacer("[", "_", "]", "")

func (k *packing) loadTrials() *trials {
	t, stored := &trials{packing: k, byJob: map[string]*trial{}, wasIdle: map[int]time.Time{}}, k.Ledger.Trials[k.Queue.Name]
	names := func(list string) []string {
		expanded, _ := nodeset.Expand([]string{list}) // Only an empty one fails.
		return expanded
	}
	places := func(list string) (places []int) {
		for _, name := range names(list) {
			if place, isListed := k.places[name]; isListed {
				places = append(places, place)
			}
		}
		return places
	}
	for _, idle := range stored.Idle {
		for _, place := range places(idle.Nodes) {
			t.wasIdle[place] = idle.Since
		}
	}
	for _, s := range stored.Jobs {
		loaded := &trial{places(s.Failed), places(s.Tried), s.Rounds, s.RestsUntil}
		// A time that is further ahead than any rest is from before the clock was set back.
		if left := s.RestsUntil.Sub(k.At); !s.RestsUntil.IsZero() && (left <= 0 || left > longestRest) {
			loaded.failed, loaded.restsUntil = nil, time.Time{}
		}
		for _, name := range names(s.Jobs) {
			t.byJob[name] = loaded
		}
	}
	return t
}

func (t *trial) isResting() bool { return t != nil && !t.restsUntil.IsZero() }

// narrow adds to a group what is known of its jobs.
func (t *trial) narrow(g pack.Group) pack.Group {
	if t != nil {
		g.Failed, g.Tried, g.Probes = t.failed, t.tried, min(1<<min(t.rounds, maxProbes), maxProbes)
	}
	return g
}

// judge takes the scheduler's verdicts, and reports whether the jobs must be packed again.
func (t *trials) judge(groups []group, result pack.Result) (hasChanged bool) {
	t.isIdle = map[int]time.Time{}
	for i, outcome := range result.Outcomes {
		next := trial{}
		if groups[i].trial != nil {
			next = *groups[i].trial
		}
		failed := collect.Filter(t.useless(outcome.IdleSets), func(place int) bool { return !slices.Contains(next.failed, place) })
		switch {
		case outcome.Obstacle == pack.AllKindsFailed:
			next.restsUntil = t.At.Add(min(firstRest*t.patience<<min(next.rounds, 16), longestRest)).Truncate(time.Second).UTC()
			next.rounds++
		case len(failed) > 0:
			next.failed, next.tried = slices.Concat(next.failed, failed), slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.tried, failed))))
		default:
			continue
		}
		for _, job := range groups[i].jobs {
			if t.At.Sub(job.Since) >= t.patience {
				t.byJob[keyOf(job)], hasChanged = &next, true
			}
		}
	}
	return hasChanged
}

// useless notes the sets whose nodes are all there for the scheduler to use, and returns the nodes of those that have been so for long enough.
func (t *trials) useless(sets [][]int) (failed []int) {
	for _, set := range sets {
		if slices.ContainsFunc(set, func(place int) bool { return !t.isOffered(place) }) {
			continue
		}
		var latest time.Time
		for _, place := range set {
			since := cmp.Or(t.wasIdle[place], t.At.Truncate(time.Second).UTC())
			if lastJob := t.nodes[place].IdleSince; lastJob.After(since) || since.After(t.At) {
				since = t.At.Truncate(time.Second).UTC()
			}
			t.isIdle[place], latest = since, slices.MaxFunc([]time.Time{latest, since}, time.Time.Compare)
		}
		if t.At.Sub(latest) >= t.patience {
			failed = append(failed, set...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(failed)))
}

// isOffered reports whether the scheduler could start a job on a node now, and has planned none for it.
func (t *trials) isOffered(place int) bool {
	node := t.nodes[place]
	return node.Service == scheduler.InService && node.Busy == "" && !node.IsSilent && node.Sleep == scheduler.Awake
}

// describeRest says why a job that every kind of node has failed is unmet. It is empty for a job that only waits its turn.
func (t *trials) describeRest(job *scheduler.Job) string {
	trial := t.byJob[keyOf(job)]
	if job.Request == nil || job.IsOutranked || !trial.isResting() || len(t.ourIDs(trial.failed)) == 0 {
		return ""
	}
	return fmt.Sprintf("its scheduler did not start it while %s sat idle, and no other kind of node suits it%s. Other nodes are tried on %s",
		fleet.FoldHosts(t.names(trial.failed)), phrase.WithReason("", job.Reason), timetext.Short(trial.restsUntil))
}

// stored leaves out the jobs that no longer wait.
func (t *trials) stored() (s state.Trials) {
	idle := map[time.Time][]int{}
	for _, place := range slices.Sorted(maps.Keys(t.isIdle)) {
		idle[t.isIdle[place]] = append(idle[t.isIdle[place]], place)
	}
	fold := func(places []int) string { return fleet.FoldHosts(t.names(places)) }
	for _, since := range slices.SortedFunc(maps.Keys(idle), time.Time.Compare) {
		s.Idle = append(s.Idle, state.IdleNodes{Nodes: fold(idle[since]), Since: since})
	}
	// Trials that have come to be equal are stored as one.
	storedAs, jobs := map[*trial]state.JobTrial{}, map[state.JobTrial][]string{}
	for i := range t.jobs {
		id := keyOf(&t.jobs[i])
		trial := t.byJob[id]
		if trial == nil || t.jobs[i].Request == nil {
			continue
		}
		if _, isKnown := storedAs[trial]; !isKnown {
			storedAs[trial] = state.JobTrial{Failed: fold(trial.failed), Tried: fold(trial.tried), Rounds: trial.rounds, RestsUntil: trial.restsUntil}
		}
		jobs[storedAs[trial]] = append(jobs[storedAs[trial]], id)
	}
	for trial, ids := range jobs {
		trial.Jobs = fleet.FoldHosts(ids)
		s.Jobs = append(s.Jobs, trial)
	}
	slices.SortFunc(s.Jobs, func(a, b state.JobTrial) int { return fleet.CompareNames(a.Jobs, b.Jobs) })
	return s
}

func storeTrials(queue string, trials state.Trials) func(*state.Ledger) []state.Change {
	return func(ledger *state.Ledger) []state.Change {
		delete(ledger.Trials, queue)
		if len(trials.Idle)+len(trials.Jobs) > 0 {
			if ledger.Trials == nil {
				ledger.Trials = map[string]state.Trials{}
			}
			ledger.Trials[queue] = trials
		}
		return nil
	}
}
