package slurm

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// This file reads the commands' text: reservations in every version, and nodes and jobs where Slurm has no JSON.

// scontrolField finds the keys of a line from `scontrol --oneliner`, whose values may have spaces.
var scontrolField = regexp.MustCompile(`(?:^| )([A-Z][A-Za-z]*)=`)

// scanRecords returns the fields of each line that begins with a key. Of two fields with the same key it keeps the first.
func scanRecords(output io.Reader, first string) (records []map[string]string, err error) {
	text, err := io.ReadAll(output)
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, first+"=") {
			continue
		}
		fields, end := map[string]string{}, len(line)
		for _, at := range slices.Backward(scontrolField.FindAllStringSubmatchIndex(line, -1)) {
			fields[line[at[2]:at[3]]], end = given(line[at[1]:end]), at[0]
		}
		records = append(records, fields)
	}
	return records, err
}

// given is empty for Slurm's ways to say that there is no value.
func given(value string) string {
	value = strings.TrimSpace(value)
	if value == "(null)" || value == "N/A" {
		return ""
	}
	return value
}

// numberIn is zero for what is no number, such as "None" and "*".
func numberIn(text string) number {
	n, _ := strconv.ParseUint(text, 10, 32)
	return number(n)
}

func scanReservations(output io.Reader) (reservations []scheduler.Reservation, err error) {
	records, err := scanRecords(output, "ReservationName")
	for _, fields := range records {
		flags := list(fields["Flags"])
		r := scheduler.Reservation{
			Name: fields["ReservationName"], Start: time.Unix(int64(numberIn(fields["StartTime"])), 0), End: time.Unix(int64(numberIn(fields["EndTime"])), 0),
			// A floating reservation never begins: it stays the same time ahead, to keep long jobs off its nodes.
			IsMaintenance: flags.has("MAINT", "TIME_FLOAT"), IsShared: fields["CoreIDs"] != "" || flags.has("MAGNETIC"),
		}
		if r.Start.Unix() == 0 || r.End.Unix() == 0 {
			return nil, fmt.Errorf("the times of reservation %s are not in seconds", r.Name)
		}
		if r.Hosts, err = expand(fields["Nodes"]); err != nil {
			return nil, fmt.Errorf("reservation %s: %w", r.Name, err)
		}
		reservations = append(reservations, r)
	}
	return reservations, err
}

var (
	// reasonStamp is who gave a reason, and when.
	reasonStamp = regexp.MustCompile(` \[\S+@\d+\]( Comment=.*)?$`)
	// stateMarks are the characters that Slurm 20.11 puts after a state, in the place of flags.
	stateMarks = strings.NewReplacer("*", "+NOT_RESPONDING", "~", "+POWERED_DOWN", "#", "+POWERING_UP", "%", "+POWERING_DOWN", "$", "+MAINTENANCE",
		"POWERED_DOWN", "POWERED_DOWN", "POWERING_", "POWERING_", "POWER_", "POWER_", "POWER", "POWERED_DOWN")
)

func scanNodes(output io.Reader) (nodes []nodeRecord, err error) {
	records, err := scanRecords(output, "NodeName")
	for _, fields := range records {
		get := func(key string) number { return numberIn(fields[key]) }
		nodes = append(nodes, nodeRecord{
			Name: fields["NodeName"], Reason: reasonStamp.ReplaceAllString(fields["Reason"], ""), State: list(stateMarks.Replace(fields["State"])),
			Partitions: list(fields["Partitions"]), Features: list(fields["AvailableFeatures"]), Gres: fields["Gres"], Address: fields["NodeAddr"], Port: get("Port"),
			CPUs: get("CPUTot"), CPUsForJobs: get("CPUEfctv"), UsedCPUs: get("CPUAlloc"),
			Memory: get("RealMemory"), SystemMemory: get("MemSpecLimit"), UsedMemory: get("AllocMem"), Scratch: get("TmpDisk"),
			Sockets: get("Sockets"), Cores: get("CoresPerSocket"), Threads: get("ThreadsPerCore"), LastBusy: get("LastBusyTime"), Slurmd: new(get("SlurmdStartTime")),
		})
	}
	if err == nil && len(nodes) == 0 {
		err = errNoNodes
	}
	return nodes, err
}

// squeueColumns has none that a user can put any text into, as they can a job's name.
var squeueColumns = []string{
	"JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "UserName", "State", "Reason", "NodeList", "EligibleTime", "TimeLimit", "MinTime",
	"Partition", "Reservation", "Feature", "ReqNodes", "OverSubscribe", "NumNodes", "tres-alloc", "NumTasks", "NTPerNode",
	"NumCPUs", "cpus-per-task", "MinCpus", "MinTmpDisk", "Sockets", "Cores", "Threads",
	"tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task", "cpus-per-tres", "mem-per-tres",
}

// squeueFormat asks for each column at its whole width, with a tab after it.
func squeueFormat() string { return strings.Join(squeueColumns, ":0\t,") + ":0" }

// scanDetails reads `scontrol show jobs` by job ID, for what squeue has no column for. A job's name could pass for
// fields there, so nothing that keeps a node on is taken from it.
func scanDetails(output io.Reader) (map[string]map[string]string, error) {
	records, err := scanRecords(output, "JobId")
	details := map[string]map[string]string{}
	for _, fields := range records {
		details[fields["JobId"]] = fields
	}
	return details, err
}

func scanJobs(output io.Reader, details map[string]map[string]string, each func(*jobRecord) error) error {
	text, err := io.ReadAll(output)
	for line := range strings.Lines(string(text)) {
		values := strings.Split(line, "\t")
		if len(values) != len(squeueColumns) {
			return fmt.Errorf("a line of its output has %d columns, not %d", len(values), len(squeueColumns))
		}
		text := func(column string) string { return given(values[slices.Index(squeueColumns, column)]) }
		if err := each(jobOfColumns(text, details[text("JobID")])); err != nil {
			return err
		}
	}
	return err
}

func jobOfColumns(text func(column string) string, details map[string]string) *jobRecord {
	_, mostNodes, _ := strings.Cut(details["NumNodes"], "-")
	get := func(column string) number { return numberIn(text(column)) }
	j := &jobRecord{
		ID: get("JobID"), HetID: get("HetJobID"), Tasks: text("ArrayTaskID"), User: text("UserName"), State: list(text("State")), Reason: text("Reason"),
		Nodes: text("NodeList"), Eligible: get("EligibleTime"), End: numberIn(details["EndTime"]),
		TimeLimit: minutesIn(text("TimeLimit")), LeastTime: minutesIn(text("MinTime")),
		Options: options{
			Partitions: list(text("Partition")), Reservation: text("Reservation"), Constraint: text("Feature"), Required: list(text("ReqNodes")), Excluded: list(details["ExcNodeList"]),
			NodeCount: get("NumNodes"), MostNodes: numberIn(mostNodes), Totals: text("tres-alloc"), Tasks: get("NumTasks"), TasksPerNode: get("NTPerNode"),
			CPUs: get("NumCPUs"), CPUsPerTask: get("cpus-per-task"), CPUsPerNode: get("MinCpus"),
			MemoryPerNode: mebibytesIn(details["MinMemoryNode"]), MemoryPerCPU: mebibytesIn(details["MinMemoryCPU"]),
			Scratch: mebibytesIn(text("MinTmpDisk")), Sockets: get("Sockets"), CoresPerSocket: get("Cores"), ThreadsPerCore: get("Threads"),
			GresPerJob: text("tres-per-job"), GresPerNode: text("tres-per-node"), GresPerSocket: text("tres-per-socket"), GresPerTask: text("tres-per-task"),
			CPUsPerGres: text("cpus-per-tres"), MemoryPerGres: text("mem-per-tres"),
		},
	}
	if j.Tasks != "" {
		j.ArrayID = get("ArrayJobID")
	}
	if text("OverSubscribe") == "NO" {
		j.Options.Shared = "none"
	}
	return j
}

// mebibytesIn reads such sizes as "500M" and "1.50G".
func mebibytesIn(text string) number {
	digits := strings.TrimRight(text, "MGT")
	size, _ := strconv.ParseFloat(digits, 64) // Whatever is no size asks for nothing.
	return number(math.Ldexp(size, 10*max(strings.Index("MGT", text[len(digits):]), 0)))
}

// minutesIn reads "[[DAYS-]HOURS:]MINUTES:SECONDS". It is zero for "UNLIMITED".
func minutesIn(text string) (minutes number) {
	parts := scheduler.Split(text, "-:")
	for i, weight := range []number{0, 1, 60, 24 * 60} {
		if i < len(parts) {
			minutes += weight * numberIn(parts[len(parts)-1-i])
		}
	}
	return minutes
}
