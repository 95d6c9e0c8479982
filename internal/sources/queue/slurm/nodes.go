package slurm

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// nodeRecord is a node as Slurm lists it.
type nodeRecord struct {
	Name       string `json:"name"`
	Reason     string `json:"reason"`
	State      list   `json:"state"`
	Flags      list   `json:"state_flags"`
	Partitions list   `json:"partitions"`
	Features   list   `json:"features"`
	Address    string `json:"address"`
	Port       number `json:"port"`
	Gres       string `json:"gres"`
	GresUsed   string `json:"gres_used"`

	CPUs         number `json:"cpus"`
	CPUsForJobs  number `json:"effective_cpus"`
	UsedCPUs     number `json:"alloc_cpus"`
	Memory       number `json:"real_memory"`
	SystemMemory number `json:"specialized_memory"`
	UsedMemory   number `json:"alloc_memory"`
	Scratch      number `json:"temporary_disk"`
	Sockets      number `json:"sockets"`
	Cores        number `json:"cores"`
	Threads      number `json:"threads"`

	LastBusy number  `json:"last_busy"`
	Slurmd   *number `json:"slurmd_start_time"`

	// isReservedForCap says that the only reservations which have the node now are napctl's.
	isReservedForCap bool
}

func (n *nodeRecord) states() []string {
	return scheduler.Split(strings.ToUpper(string(n.State+","+n.Flags)), ",+")
}

// reservedStates are those of a node in a reservation that has begun.
var reservedStates = []string{"RESERVED", "MAINTENANCE", "MAINT"}

// A job can ask for at least so many of these, and does not use them up.
const (
	sockets        = "sockets"
	coresPerSocket = "cores per socket"
	threadsPerCore = "threads per core"
)

// usualPort is the default of SlurmdPort.
const usualPort = 6818

// freeStates holds the states and the flags that are known to go with no job.
var freeStates = []string{
	"IDLE", "DOWN", "DRAIN", "FAIL", "NOT_RESPONDING", "CLOUD", "DYNAMIC", "DYNAMIC_FUTURE", "DYNAMIC_NORM",
	"POWER_DOWN", "POWERED_DOWN", "POWERING_DOWN",
}

// Slurm gives these reasons itself, and from 23.02 adds them to one that is there, after a colon.
const (
	notResponding  = "Not responding"
	resumeTimedOut = "ResumeTimeout reached"
	rebooted       = "Node unexpectedly rebooted"
)

// noReason replaces a reason that Slurm 25.11 has kept after a resume, since an empty one cannot be set. It is what sinfo shows for an empty one.
const noReason = "none"

var addedReasons = regexp.MustCompile(`( : (` + notResponding + `|` + resumeTimedOut + `|` + rebooted + `))+$`)

func (n *nodeRecord) node(hasPowerSaving bool) scheduler.Node {
	states := n.states()
	has := list(strings.Join(states, ",")).has
	node := scheduler.Node{
		Name: n.Name, State: strings.ToLower(strings.Join(states, "+")), Threads: int(n.Threads), Partitions: n.Partitions.words(), Features: n.Features.words(),
		HasJobs: n.UsedCPUs > 0 || has("ALLOCATED", "MIXED", "COMPLETING"), IsFull: has("ALLOCATED", "FUTURE"),
		IsReserved: has(reservedStates...), IsSilent: has("NOT_RESPONDING"), Size: parseGres(n.Gres), Used: parseGres(n.GresUsed),
	}
	node.Size[scheduler.CPUs], node.Used[scheduler.CPUs] = int64(cmp.Or(n.CPUsForJobs, n.CPUs)), int64(n.UsedCPUs)
	node.Size[scheduler.Memory], node.Used[scheduler.Memory] = int64(n.Memory-n.SystemMemory), int64(n.UsedMemory)
	node.Size[scheduler.Scratch], node.Size[sockets] = int64(n.Scratch), int64(n.Sockets)
	node.Size[coresPerSocket], node.Size[threadsPerCore] = int64(n.Cores), int64(n.Threads)
	node.Address = net.JoinHostPort(cmp.Or(n.Address, n.Name), fmt.Sprint(cmp.Or(n.Port, usualPort)))
	if n.LastBusy > 0 {
		node.IdleSince = time.Unix(int64(n.LastBusy), 0)
	}
	if n.Slurmd != nil {
		node.Slurmd = time.Unix(int64(*n.Slurmd), 0).UTC()
	}
	given := addedReasons.ReplaceAllString(strings.TrimPrefix(n.Reason, noReason+" : "), "")
	reason, isMark := scheduler.ReadMark(given)
	// A node that was off when slurmctld started may be UNKNOWN until it registers. Under napctl's drain it has been given no job.
	isUnheard := has("UNKNOWN") && has("DRAIN") && isMark
	// Backfill may have planned a job for a node that napctl keeps jobs off, for when that ends.
	isKeptFree := n.isReservedForCap || has("DRAIN") && isMark
	isFree := func(state string) bool {
		return slices.Contains(freeStates, state) || isUnheard && state == "UNKNOWN" || isKeptFree && state == "PLANNED" ||
			n.isReservedForCap && slices.Contains(reservedStates, state)
	}
	if node.HasJobs || !has("IDLE", "DOWN") && !isUnheard || slices.ContainsFunc(states, func(state string) bool { return !isFree(state) }) {
		node.Busy = "Slurm has it as " + cmp.Or(node.State, "in no state")
	}
	switch {
	case has("POWERING_UP"), has("POWERED_DOWN") && (node.HasJobs || has("POWER_UP")):
		node.Sleep = scheduler.Waking
	case has("POWERING_DOWN"):
		node.Sleep = scheduler.Suspending
	case has("POWER_DOWN"):
		node.Sleep = scheduler.SuspendDue
	case has("POWERED_DOWN"):
		node.Sleep = scheduler.Asleep
	}
	switch {
	case isMark && has("DRAIN", "DOWN") && !has("FAIL"):
		node.Service, node.Reason = scheduler.DrainedByNapctl, reason
	case isMark && !has("FAIL"):
		node.HasStaleMark = true
	case has("DRAIN") && !has("FAIL") && given == rebooted:
		node.Service = scheduler.DrainedByOthers // Slurm has erased the reason for the drain.
	case has("DRAIN", "FAIL"):
		node.Service, node.Note = scheduler.DrainedByOthers, n.Reason
	case !has("DOWN") || given == notResponding:
		// A node that is off is down for that reason, which is nobody's decision.
	case given == resumeTimedOut && hasPowerSaving:
		// The start was napctl's, so napctl decides when to try again.
		node.Service = scheduler.DrainedByNapctl
	default:
		node.Service, node.Note = scheduler.DrainedByOthers, n.Reason
	}
	return node
}

var (
	gresDetail = regexp.MustCompile(`\([^)]*\)`)
	gresCount  = regexp.MustCompile(`^(\d{1,9})([KMGTkmgt]?)$`)
)

// parseGres reads a node's list, such as "gpu:v100:2(S:0-1),mps:200", or a job's, such as "gres/gpu=2" or "gres:gpu:v100".
func parseGres(text string) scheduler.Amounts {
	amounts := scheduler.Amounts{}
	for _, item := range scheduler.Split(gresDetail.ReplaceAllString(text, ""), ",") {
		fields, count := scheduler.Split(strings.TrimPrefix(strings.TrimPrefix(item, "gres:"), "gres/"), ":="), int64(1)
		if len(fields) == 0 || strings.Contains(fields[0], "/") || slices.Contains([]string{"cpu", "mem"}, fields[0]) {
			continue // It is no generic resource, as "N/A" and "license/abaqus" are not.
		}
		if match := gresCount.FindStringSubmatch(fields[len(fields)-1]); match != nil && len(fields) > 1 {
			count, _ = strconv.ParseInt(match[1], 10, 64)
			count, fields = scaled(count, match[2]), fields[:len(fields)-1]
		}
		if i := slices.Index(fields, "no_consume"); i > 0 {
			count, fields = min(count, 1)*inexhaustible, slices.Delete(fields, i, i+1)
		}
		if count > 0 {
			amounts[fields[0]] += count
		}
		if count > 0 && len(fields) > 1 {
			amounts[fields[0]+":"+fields[1]] += count
		}
	}
	return amounts
}

// inexhaustible is more of a resource than any queue of jobs adds up to.
const inexhaustible = 1 << 56

// scaled multiplies by 1024 for the suffix K, and so on.
func scaled(count int64, suffix string) int64 {
	if suffix == "" {
		return count
	}
	return int64(min(math.Ldexp(float64(count), 10*(1+strings.Index("KMGT", strings.ToUpper(suffix)))), inexhaustible))
}
