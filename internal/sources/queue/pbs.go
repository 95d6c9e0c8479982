package queue

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// stanza is a node or a job: its heading, and its attributes.
type stanza struct {
	heading string
	values  map[string]string
}

var attributeLine = regexp.MustCompile(`^ {2,}([\w.-]+) = ?(.*)$`)

// stanzas reads the text of pbsnodes and qstat. A tab continues a value. qstat
// also prints the line breaks of a value as they are, so other lines are passed over.
func stanzas(text []byte, heading *regexp.Regexp) (all []stanza) {
	key := ""
	var value strings.Builder // A large job's exec_host has thousands of lines.
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if match := heading.FindStringSubmatch(line); match != nil {
			all, key = append(all, stanza{match[1], map[string]string{}}), ""
		} else if match := attributeLine.FindStringSubmatch(line); match != nil && len(all) > 0 {
			key = match[1]
			value.Reset()
			value.WriteString(match[2])
		} else if rest, continues := strings.CutPrefix(line, "\t"); continues {
			value.WriteString(rest)
		} else {
			key = ""
		}
		if key != "" {
			all[len(all)-1].values[key] = value.String()
		}
	}
	return all
}

func xmlStanzas(text []byte) (all []stanza, err error) {
	var data struct {
		Node []struct {
			Fields []struct {
				XMLName xml.Name
				Text    string `xml:",chardata"`
			} `xml:",any"`
		}
	}
	if err := xml.Unmarshal(text, &data); err != nil {
		return nil, fmt.Errorf("its output is not that of pbsnodes -x: %w", err)
	}
	for _, node := range data.Node {
		values := map[string]string{}
		for _, field := range node.Fields {
			values[field.XMLName.Local] = field.Text
		}
		all = append(all, stanza{values["name"], values})
	}
	return all, nil
}

var (
	nodeHeading = regexp.MustCompile(`^(\S+)\s*$`)
	jobHeading  = regexp.MustCompile(`^Job Id: +(\S+)`)
	// The node's own report can know of a job that the server has lost.
	reportedJob = regexp.MustCompile(`(^|,)jobs=[^,\s]`)
	pbsOccupied = []string{"job-exclusive", "job-sharing", "job-busy", "busy", "reserve", "resv-exclusive", "maintenance"}
)

func parsePBSNodes(text []byte) (nodes []Node, err error) {
	all := stanzas(text, nodeHeading)
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		if all, err = xmlStanzas(text); err != nil {
			return nil, err
		}
	}
	for _, s := range all {
		if _, hasState := s.values["state"]; hasState {
			nodes = append(nodes, s.node())
		}
	}
	if len(nodes) == 0 {
		return nil, errors.New("its output has no node with a state")
	}
	return nodes, nil
}

func (s stanza) node() Node {
	states := splitAt(s.values["state"], ",")
	node := Node{
		Name: s.heading, Features: splitAt(s.values["properties"], ","), note: cmp.Or(s.values["note"], s.values["comment"]),
		CPUs:  whole(cmp.Or(s.values["np"], s.values["resources_available.ncpus"], s.values["pcpus"])),
		GPUs:  whole(cmp.Or(s.values["gpus"], s.values["resources_available.ngpus"])),
		isPro: s.values["ntype"] == "PBS" || s.values["resources_available.host"] != "",
	}
	isDown := slices.Contains(states, "down")
	// The report of a node that is down is an old one.
	hasJob := strings.TrimSpace(s.values["jobs"]) != "" || whole(s.values["resources_assigned.ncpus"]) > 0 ||
		!isDown && reportedJob.MatchString(s.values["status"])
	node.Occupied = hasJob || slices.ContainsFunc(states, func(state string) bool { return slices.Contains(pbsOccupied, state) })
	isFree := func(state string) bool {
		return state == "free" || state == "offline" || state == "down" || state == "state-unknown" && isDown
	}
	switch {
	case hasJob:
		node.Busy, node.HasJobs = "PBS has a job on it", true
	case len(states) == 0 || slices.ContainsFunc(states, func(state string) bool { return !isFree(state) }):
		node.Busy = "PBS has it as " + cmp.Or(s.values["state"], "in no state")
	}
	isMarked := node.note == drainNote || strings.HasPrefix(node.note, drainNote+"; ")
	if isMarked {
		node.note = strings.TrimPrefix(node.note[len(drainNote):], "; ")
	}
	switch isOffline := slices.Contains(states, "offline"); {
	case isOffline && isMarked:
		node.Service = drainedByNapctl
	case isOffline:
		node.Service = drainedByOthers
	default:
		node.HasStaleMark = isMarked
	}
	return node
}

// whole is zero for what is no number.
func whole(text string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(text))
	return n
}

// pbsNumber is the part of a job's ID that every spelling of it has.
func pbsNumber(id string) string { return id[:strings.IndexAny(id+".", ".[")] }

func parsePBSJobs(text []byte) (jobs []Job, err error) {
	all := stanzas(text, jobHeading)
	if len(all) == 0 && len(bytes.TrimSpace(text)) > 0 {
		return nil, errors.New("its output is not that of qstat -f")
	}
	for _, s := range all {
		job := Job{IDs: []string{pbsNumber(s.heading)}}
		job.User, _, _ = strings.Cut(strings.TrimSpace(s.values["Job_Owner"]), "@")
		switch state := strings.TrimSpace(s.values["job_state"]); state {
		case "C", "F", "X", "M":
			continue
		case "H", "W", "T":
		case "Q", "B":
			if remaining, isArray := s.values["array_indices_remaining"]; state == "Q" || isArray && remaining != "-" {
				job.Waits = s.asks(tasksIn(remaining))
				job.Since, _ = time.ParseInLocation(time.ANSIC, cmp.Or(s.values["etime"], s.values["qtime"]), time.Local) // It may stay unknown.
			}
		default:
			for _, slot := range splitAt(s.values["exec_host"], "+") {
				host, _, _ := strings.Cut(slot, "/")
				job.Hosts = append(job.Hosts, host)
			}
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (s stanza) asks(copies int) (asks []jobRequest) {
	resource := func(name string) string { return s.values["Resource_List."+name] }
	for _, chunk := range splitAt(cmp.Or(resource("select"), resource("nodes")), "+") {
		ask := askOfChunk(chunk)
		// Unless they are scattered, PBS Professional may put several chunks on one node.
		if resource("select") != "" && !strings.Contains(resource("place"), "scatter") {
			ask.Nodes = 1
		}
		ask.Copies = copies
		asks = append(asks, ask)
	}
	if len(asks) == 0 {
		asks = []jobRequest{{Nodes: 1, CPUs: whole(cmp.Or(resource("procs"), resource("ncpus"))), Copies: copies, Required: splitAt(resource("host"), "+")}}
	}
	return asks
}

// askOfChunk reads "4:ppn=24:bigmem", "node7:ppn=2" or "15:ncpus=16:host=node7".
func askOfChunk(chunk string) jobRequest {
	ask := jobRequest{Nodes: 1, LeastCPUs: 1}
	for i, part := range splitAt(strings.Split(chunk, "#")[0], ":") {
		switch name, value, hasValue := strings.Cut(part, "="); {
		case i == 0 && whole(part) > 0:
			ask.Nodes = whole(part)
		case i == 0 && !hasValue:
			ask.Required = []string{part}
		case !hasValue && !slices.Contains([]string{"default", "shared", "exclusive_thread", "exclusive_process", "reseterr"}, part):
			ask.Features = append(ask.Features, []string{part})
		case name == "ppn" || name == "ncpus":
			ask.LeastCPUs = whole(value)
		case name == "gpus" || name == "ngpus":
			ask.LeastGPUs = whole(value)
		case name == "host" || name == "vnode":
			ask.Required = []string{value}
		}
	}
	ask.CPUs = ask.Nodes * ask.LeastCPUs
	return ask
}
