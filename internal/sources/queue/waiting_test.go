package queue

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/state"
)

const unlikeNodes = `
node "a[1-5]" {
  watts       = 100
  start_takes = "3m"
  POWER
}
node "g1" {
  watts = 500
  POWER
}
node "t1" {
  watts = 300
  POWER
}
queue "slurm" {
  nodes = "a[1-5],g1,t1"
}`

var unlikeListing = []string{
	"a[1-5]", `"real_memory": 8000`,
	"a4", `"features": "ib", "temporary_disk": 500`,
	"g1", `"cpus": 32, "threads": 2, "real_memory": 64000, "partitions": "gpu", "gres": "gpu:a100:2(S:0-1)"`,
	"t1", `"cpus": 16, "real_memory": 16000, "partitions": "gpu", "gres": "gpu:t4:4,fpga:1"`,
}

func TestSlurmsJobsBecomeDemand(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes)
	r.listNodes(append(unlikeListing, "a1", `"state": "allocated", "reason": ""`, "a5", `"reason": "bad DIMM"`)...)
	r.setOn("a1")
	const gpu = `"partition": "gpu", `
	for jobs, want := range map[string]string{
		`"job_state": "RUNNING", "nodes": "a1,g1,other"`:          "2 of a1,g1",
		`"job_state": ["CANCELLED", "COMPLETING"], "nodes": "a1"`: "1 of a1",
		`"job_state": "COMPLETED", "nodes": "a1"`:                 "",
		`"state_reason": "JobHeldUser"`:                           "",
		`"state_reason": "Dependency"`:                            "",
		`"state_reason": "QOSMaxCpuPerUserLimit"`:                 "",

		`"cpus": 4 / "cpus": 4`:                                           "1 of a[2-4]",
		`"cpus": 5 / "cpus": 5 / "cpus": 3`:                               "2 of a[2-4]",
		`"cpus": {"set": true, "number": 9}`:                              "2 of a[2-4]",
		`"cpus": 1, "shared": "none" / "cpus": 1`:                         "2 of a[2-4]",
		`"node_count": 3, "max_nodes": 3, "tres_req_str": "cpu=2,node=2"`: "2 of a[2-4]",
		`"cpus": 4, "array_task_string": "1-100%4"`:                       "2 of a[2-4]",
		`"node_count": 4`:                                                 "3 of a[2-4]",
		`"node_count": 5`:                                                 "job 1: too few nodes that suit it can be used: a5 is out of service (bad DIMM)",
		`"node_count": 6`:                                                 "job 1: no nodes have what it asks for: 6 nodes, 6 cpus, partition cpu",

		`"features": "ib|opa"`:                "1 of a4",
		`"features": "ib*1", "node_count": 2`: "1 of a[2-3]; 1 of a4",
		`"features": "opa"`:                   "job 1: no nodes have what it asks for: 1 cpus, features opa, partition cpu",
		`"minimum_tmp_disk_per_node": 400`:    "1 of a4",
		`"excluded_nodes": "a[2,4]"`:          "1 of a3",
		`"required_nodes": "a3"`:              "1 of a3",

		`"partition": "cpu,gpu", "tres_per_node": "gres/gpu:a100:2"`:                                "1 of g1",
		gpu + `"tres_per_node": "gres:gpu:1"`:                                                       "1 of t1",
		gpu + `"tres_per_node": "gres:gpu:3" / ` + gpu + `"tres_per_node": "gres:gpu:2"`:            "1 of g1; 1 of t1",
		gpu + `"tres_per_task": "gres/gpu=1", "tasks": 5`:                                           "1 of g1; 1 of t1",
		gpu + `"tres_per_job": "gres:gpu:2", "cpus_per_tres": "gres:gpu:10"`:                        "1 of g1",
		gpu + `"tres_per_node": "gres:gpu:1", "memory_per_tres": "gres:gpu:20000"`:                  "1 of g1",
		gpu + `"cpus": 4, "tasks": 1, "memory_per_cpu": 5000`:                                       "1 of t1", // This Slurm does not count memory.
		gpu + `"memory_per_node": {"set": true, "number": 20000}`:                                   "1 of g1",
		gpu + `"memory_per_node": {"set": false, "number": 99999}`:                                  "1 of t1",
		`"het_job_id": 1 / "het_job_id": 1, ` + gpu + `"tres_per_node": "gres:fpga"`:                "1 of a[2-4]; 1 of t1",
		`"het_job_id": 1, "state_reason": "Dependency" / "het_job_id": 1, ` + gpu + `"cpus": 1`:     "",
		`"het_job_id": 1 / "het_job_id": 1, ` + gpu + `"tres_per_node": "gres:gpu:v100", "cpus": 1`: "job 1: no nodes have what it asks for: 1 cpus, 1 gpu:v100, partition gpu",
	} {
		r.listJobs(strings.Split(jobs, " / ")...)
		r.want(jobs, want)
	}

	r.write("config.txt", "SelectType = select/cons_tres\nSelectTypeParameters = CR_CORE_MEMORY\n")
	for jobs, want := range map[string]string{
		gpu + `"cpus": 4, "tasks": 1, "memory_per_cpu": 5000`:   "1 of g1",
		gpu + `"memory_per_cpu": 1500`:                          "1 of t1",
		gpu + `"memory_per_cpu": 1500, "shared": "none"`:        "1 of g1",
		`"memory_per_node": 5000 / "memory_per_node": 5000`:     "2 of a[2-4]",
		`"memory_per_node": 0 / "memory_per_node": 0`:           "2 of a[2-4]",
		`"memory_per_node": 4000 / "memory_per_node": 4000`:     "1 of a[2-4]",
		`"memory_per_cpu": 3000, "cpus": 5, "cpus_per_task": 1`: "3 of a[2-4]",
	} {
		r.listJobs(strings.Split(jobs, " / ")...)
		r.want(jobs, want)
	}
	r.WholeNodes = true
	r.listJobs(`"memory_per_node": 1`, `"memory_per_node": 1`)
	r.want("whole_nodes", "2 of a[2-4]")
}

func TestPBSsJobsBecomeDemand(t *testing.T) {
	r := newRig(t, "pbs", unlikeNodes)
	var nodes string
	for _, name := range []string{"a1", "a2", "a3", "a4", "a5", "g1", "t1"} {
		size := map[string]string{"g1": "32\n     gpus = 2", "t1": "16\n     properties = ib"}[name]
		nodes += fmt.Sprintf("%s.site\n     state = down,offline\n     note = napctl: power saving\n     np = %s\n\n", name, cmp.Or(size, "8"))
	}
	r.write("pbsnodes.txt", nodes)
	for attributes, want := range map[string]string{
		"Resource_List.nodes = 2:ppn=8+a4":                           "2 of a[1-3,5]; 1 of a4",
		"Resource_List.nodes = 1:ppn=2:gpus=1+1:ib":                  "1 of g1; 1 of t1",
		"Resource_List.nodes = 1:ppn=4\n    job_array_request = 1-5": "3 of a[1-5]",
		"Resource_List.nodes = 2:ppn=32":                             "job 1: no nodes have what it asks for...",
	} {
		r.write("qstat.txt", "Job Id: 1.s\n    job_state = Q\n    "+attributes+"\n")
		r.want(attributes, want)
	}
}

func TestNodesThatCannotStartAreNotCountedOn(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes)
	r.listNodes(append(unlikeListing, "other1", idle+`, "features": "opa"`)...)
	r.listJobs(`"features": "opa"`, `"features": "opa", "cpus": 8`)
	r.want("jobs that only another rack's node suits", "")

	r.listJobs(`"features": "ib"`, `"node_count": 3, "excluded_nodes": "other1"`)
	a4 := r.site.ResolveList("a4")[0]
	r.ledger.Holds, r.Statuses[a4].Held = []state.Hold{{Nodes: []string{"a4"}}}, true
	r.want("a hold", "3 of a[1-3,5]; job 1: too few nodes that suit it can be used: a4 is held off")
}

func TestReservations(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes+"\nsettings { start_margin = \"2m\" }")
	r.listNodes(unlikeListing...)
	reserve := func(name, flags string, in time.Duration) {
		r.write("reservations.txt", fmt.Sprintf("ReservationName=%s StartTime=%d EndTime=%d Duration=01:00:00 Nodes=a[1-4],other NodeCnt=5 Flags=%s\n",
			name, r.At.Add(in).Unix(), r.At.Add(in+time.Hour).Unix(), flags))
	}
	reserve("class", "SPEC_NODES", time.Hour)
	const reserved = "a[1-4] from 00:55:00 to 02:00:00"
	r.want("a reservation", reserved)
	for jobs, want := range map[string]string{
		`"time_limit": 56`:                     "; 1 of a[1-4]",
		`"time_limit": 58`:                     "; 1 of a5", // It would overrun only because the nodes must boot first.
		`"time_limit": 58, "time_minimum": 10`: "; 1 of a[1-4]",
		`"cpus": 1`:                            "; 1 of a5",
		`"cpus": 1, "features": "ib"`:          "",
		`"cpus": 1, "resv_name": "class"`:      "",
	} {
		r.listJobs(jobs)
		r.want(jobs, reserved+want)
	}

	r.listJobs(`"cpus": 16`)
	reserve("firmware", "MAINT,SPEC_NODES", -time.Minute)
	r.want("maintenance", "")
	r.listJobs()
	reserve("napctl-cap", "", time.Hour)
	r.want("napctl's own", "")
}

func TestAJobThatSlurmFindsUnfitIsUnmet(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes)
	r.listNodes(append(unlikeListing, "x1", `"partitions": "theirs"`)...)
	r.listJobs(`"node_count": 9, "state_reason": "PartitionNodeLimit"`, `"state_reason": "BadConstraints", "partition": "theirs"`, `"state_reason": "PartitionTimeLimit"`)
	r.want("only the job in a partition with our nodes", "job 1: no nodes have what it asks for: its scheduler says PartitionNodeLimit")
}

func TestAJobWakesAnAvoidedNodeOnlyIfNoOtherSuitsIt(t *testing.T) {
	r := newRig(t, "slurm", unlikeNodes)
	r.runInVain("")
	for _, id := range r.site.ResolveList("a[1-5],t1") {
		r.Statuses[id].Avoided = "it is hot"
	}
	r.listJobs(`"partition": "cpu,gpu"`)
	r.want("with a choice", "1 of g1")
	r.listJobs(`"features": "ib"`)
	r.want("with none", "1 of a4")
}
