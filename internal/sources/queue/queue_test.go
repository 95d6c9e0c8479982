package queue

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
)

func describeNodes(nodes []Node) string {
	byKind := map[string][]string{}
	for _, n := range nodes {
		kind := map[bool]string{false: "free", true: "busy"}[n.Busy != ""] + []string{"", "+ours", "+drained"}[n.Service]
		kind += fmt.Sprintf("/%d/%d", n.CPUs, n.GPUs)
		byKind[kind] = append(byKind[kind], strings.Split(n.Name, ".")[0])
	}
	var parts []string
	for kind, names := range byKind {
		if list := fleet.FoldHosts(names); len(names) > 4 {
			parts = append(parts, fmt.Sprint(len(names), " ", kind))
		} else {
			parts = append(parts, list+" "+kind)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "; ")
}

func describeJobs(jobs []Job) string {
	var parts []string
	for _, job := range jobs {
		text := job.IDs[0]
		if len(job.Hosts) > 0 {
			text += " on " + fleet.FoldHosts(job.Hosts)
		}
		for _, ask := range job.Waits {
			text += fmt.Sprintf(" waits %d/%d", ask.Nodes, ask.CPUs)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

// describe reads any scheduler's output by the parser that its name calls for.
func describe(name string, text []byte) (string, error) {
	for program, parse := range map[string]func([]byte) ([]Job, error){"squeue": parseSlurmJobs, "qstat": parsePBSJobs} {
		if strings.Contains(name, program) {
			jobs, err := parse(text)
			return describeJobs(jobs), err
		}
	}
	parse := parseSlurmNodes
	if strings.Contains(name, "pbsnodes") {
		parse = parsePBSNodes
	}
	nodes, err := parse(text)
	return describeNodes(nodes), err
}

// A node is "name kind/CPUs/GPUs", and a waiting job "waits nodes/CPUs".
func TestEveryPublicSample(t *testing.T) {
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	wants := map[string]string{
		"sinfo_out.json":                      "cs3 free/64/0; cs5 free+drained/64/0; cs[2,4] busy/64/0",
		"slurmrestd-25.11-node-down.json":     "cn3 free+drained/64/0",
		"slurmrestd-25.11-node-drain.json":    "cn2 free+drained/64/0",
		"slurmrestd-25.11-node-draining.json": "cn1 busy+drained/64/0",
		"slurmrestd-25.11-node-planned.json":  "gpu2 busy/32/4",
		"slurmrestd-25.11-nodes.json":         "cn[1-2] free+drained/64/0; cn[3-4] busy/64/0; gpu[1-4] free/32/4",
		"squeue_out.json":                     "26515966 on cs75; 58948420",
		"pbspro-pbsnodes-polaris.txt":         "x3002c0s7b1n0 free/64/4",
		"torque-pbsnodes-message.txt":         "r5i0n6 free/20/0",
		"torque-pbsnodes-gpu.txt":             "r22g35 busy/36/4",
		"torque-pbsnodes-down.txt":            "r22g41 free+drained/36/4; r24g35 free/36/4",
		"torque-pbsnodes-x.xml":               "localhost busy/2/0",
		"torque-pbsnodes-a-ral.txt":           "10 busy/20/0; 5 free/8/0; 6 busy/8/0; 6 free+drained/8/0; lcg[1352,1357,1367] free+drained/12/0",
		"pbspro-qstat-f.txt":                  "68350 waits 1/240; 68351 waits 1/240; 69301 on b[141-144]; 69302; 74164 on b[270,275]; 74165",
		"pbspro-qstat-f-newlines.txt": "549159; 555716 on r1i1n15,r1i2n[11-12],r2i4n13; 556491 on r3i1n2; " +
			"547637 waits 1/24; 547683 waits 1/24; 549004 waits 1/24; 549005 waits 1/24; 549008 waits 1/24",
	}
	slurm, _ := filepath.Glob(filepath.Join(data, "slurm", "*.json"))
	pbs, _ := filepath.Glob(filepath.Join(data, "pbs", "*"))
	if len(slurm)+len(pbs) != len(wants) {
		t.Errorf("there are %d samples, and %d expectations", len(slurm)+len(pbs), len(wants))
	}
	for _, path := range append(slurm, pbs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := describe(filepath.Base(path), text); err != nil || got != wants[filepath.Base(path)] {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}

func TestAnyJobMeansBusyAndSoDoesAStateThatIsNotKnown(t *testing.T) {
	slurm := func(fields string) string { return `{"nodes": [{"name": "n", ` + fields + `}]}` }
	for text, want := range map[string]string{
		slurm(`"state": ["IDLE"]`):                                             "free",
		slurm(`"state": ["IDLE"], "alloc_cpus": 1`):                            "busy",
		slurm(`"state": "mixed"`):                                              "busy",
		slurm(`"state": "idle", "state_flags": ["COMPLETING"]`):                "busy",
		slurm(`"state": ["IDLE", "DREAMING"]`):                                 "busy",
		slurm(`"state": []`):                                                   "busy",
		slurm(`"state": ["DOWN"], "reason": "Not responding"`):                 "free",
		slurm(`"state": ["DOWN", "DRAIN"], "reason": "napctl: power saving"`):  "free+ours",
		slurm(`"state": ["IDLE", "DRAIN"], "reason": "ask napctl: power sav"`): "free+drained",
		"n\n     state = free\n     jobs = 0/1.server":                         "busy",
		"n\n     state = free\n     status = a=b,jobs=1.server,c=d":            "busy",
		"n\n     state = free\n     status = a=b,jobs=,c=d":                    "free",
		"n\r\n     state = state-unknown,down\r\n":                             "free",
		"n\n     state = offline\n     note = napctl: power saving, bad DIMM":  "free+drained",
		"n\n     state = provisioning":                                         "busy",
		"n\n     state = offline\n     comment = napctl: power saving; older":  "free+ours",
	} {
		name := map[bool]string{true: "sinfo", false: "pbsnodes"}[text[0] == '{']
		if got, err := describe(name, []byte(text)); err != nil || got != "n "+want+"/0/0" {
			t.Errorf("%s: got %q, %v, want %s", text, got, err, want)
		}
	}
}

func TestOutputThatIsNotUnderstoodIsNeverAnEmptyQueue(t *testing.T) {
	for name, texts := range map[string][]string{
		"sinfo":    {``, `{}`, `{"nodes": []}`, `{"sinfo": [{}]}`, `{"nodes": [{"name": "n"`, `{"errors": [{"error": "no"}], "nodes": [{}]}`},
		"squeue":   {``, `{}`, `null`, `JOBID PARTITION`, `{"errors": [{"description": "no"}], "jobs": []}`, `{"jobs": [{"job_state": "RUNNING", "nodes": "n[1-"}]}`},
		"pbsnodes": {``, "pbsnodes: no server", "<Data><Node>"},
		"qstat":    {"Job ID  Name  User"},
	} {
		for _, text := range texts {
			if got, err := describe(name, []byte(text)); err == nil {
				t.Errorf("%s of %q gave %q", name, text, got)
			}
		}
	}
}

func TestASchedulersErrorShowsNoSecret(t *testing.T) {
	_, err := newScheduler(config.Queue{
		Kind: "slurm", Timeout: time.Minute, Env: map[string]fleet.Secret{"TOKEN": fleet.NewSecret("hunter2")},
		JobsCommand: []string{"sh", "-c", `echo '{"errors": [{"description": "bad '$TOKEN'"}]}'`},
	}, "").Jobs(t.Context())
	if !strings.HasSuffix(fmt.Sprint(err), "bad (sensitive)") {
		t.Errorf("got %v", err)
	}
}

func TestJobsBecomeDemand(t *testing.T) {
	nodes := []Node{
		{Name: "a1", CPUs: 8, Partitions: []string{"cpu"}, Occupied: true}, {Name: "a2", CPUs: 8, Partitions: []string{"cpu"}},
		{Name: "a3", CPUs: 8, Partitions: []string{"cpu"}, Service: drainedByNapctl}, {Name: "a4", CPUs: 8, Partitions: []string{"cpu"}, Features: []string{"ib"}},
		{Name: "a5", CPUs: 8, Partitions: []string{"cpu"}, Service: drainedByOthers},
		{Name: "g1.site", CPUs: 32, GPUs: 2, MemoryMB: 1000, Partitions: []string{"gpu"}},
	}
	const waits = `"job_state": ["PENDING"], "state_reason": "Resources", "partition": `
	for jobs, want := range map[string]string{
		`{"job_state": "RUNNING", "nodes": "a1,g1,other"}`:                         "2 of a1,g1.site",
		`{"job_state": ["CANCELLED", "COMPLETING"], "nodes": "a1"}`:                "1 of a1",
		`{"job_state": "COMPLETED", "nodes": "a1"}`:                                "",
		`{"job_state": "PENDING", "state_reason": "JobHeldUser"}`:                  "",
		`{` + waits + `"cpu", "cpus": 4}, {` + waits + `"cpu", "cpus": 4}`:         "1 of a[2-4]",
		`{` + waits + `"cpu", "cpus": {"set": true, "number": 9}}`:                 "2 of a[2-4]",
		`{` + waits + `"cpu", "node_count": 2}`:                                    "2 of a[2-4]",
		`{` + waits + `"cpu", "node_count": 4}`:                                    "3 of a[2-4]",
		`{` + waits + `"cpu", "node_count": 5}`:                                    "",
		`{` + waits + `"cpu", "cpus": 4, "array_task_string": "1-100%4"}`:          "2 of a[2-4]",
		`{` + waits + `"cpu", "features": "ib|opa"}`:                               "1 of a4",
		`{` + waits + `"cpu", "excluded_nodes": "a[2,4]"}`:                         "1 of a3",
		`{` + waits + `"cpu", "required_nodes": "a[3,5]"}`:                         "1 of a3",
		`{` + waits + `"cpu,gpu", "tres_per_node": "gres/gpu:a100:2"}`:             "1 of g1.site",
		`{` + waits + `"gpu", "memory_per_node": {"set": true, "number": 2000}}`:   "",
		`{` + waits + `"gpu", "memory_per_node": {"set": false, "number": 99999}}`: "1 of g1.site",
		"Job Id: 1.s\n    job_state = Q\n    Resource_List.nodes = 2:ppn=8+a4":     "1 of a4; 2 of a[2-4],g1.site",
		"Job Id: 1.s\n    job_state = Q\n    Resource_List.select = 2:ncpus=16":    "1 of g1.site",
	} {
		parsed, err := parseSlurmJobs([]byte(`{"jobs": [` + jobs + `]}`))
		if jobs[0] != '{' {
			parsed, err = parsePBSJobs([]byte(jobs))
		}
		var got []string
		for _, w := range demandOf(nodes, parsed, false) {
			got = append(got, fmt.Sprint(w.Count, " of ", fleet.FoldHosts(w.Nodes)))
		}
		if err != nil || strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, %v, want %q", jobs, got, err, want)
		}
	}
	small := []Job{{Waits: []jobRequest{{Nodes: 1, CPUs: 1, Copies: 2, Partitions: []string{"cpu"}}}}}
	if got := demandOf(nodes, small, true); got[0].Count != 2 {
		t.Errorf("with whole nodes, two small jobs want %+v", got)
	}
}
