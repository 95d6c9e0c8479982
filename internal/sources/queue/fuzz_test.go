package queue

import (
	"slices"
	"testing"
)

func FuzzSlurm(f *testing.F) {
	f.Add(`{"nodes": [{"name": "n1", "state": ["IDLE"], "cpus": 8, "gres": "gpu:v100:2(S:0)", "partitions": "a,b"}, {"name": "n2", "state": "mixed", "alloc_cpus": 1}]}`,
		`{"jobs": [{"job_id": 1, "job_state": ["PENDING"], "node_count": {"set": true, "number": 1}, "cpus": 4, "array_task_string": "1-9:2%3", "excluded_nodes": "n[2-3]"},`+
			`{"job_id": 2, "job_state": "RUNNING", "nodes": "n2"}]}`)
	f.Fuzz(func(t *testing.T, nodesText, jobsText string) {
		nodes, err := parseSlurmNodes([]byte(nodesText))
		jobs, _ := parseSlurmJobs([]byte(jobsText))
		checkListing(t, nodes, err, jobs)
	})
}

func FuzzPBS(f *testing.F) {
	const jobs = "Job Id: 1.s\n    job_state = Q\n    Resource_List.nodes = 2:ppn=4+n1\n    array_indices_remaining = 1-5\n\nJob Id: 2.s\n    job_state = R\n    exec_host = n2/0+\n\tn2/1\n"
	f.Add("n1\n     state = free\n     np = 8\n\nn2\n     state = offline\n     note = napctl: power saving; old\n     jobs = 0/2.s\n\nn3\n     state = down\n", jobs)
	f.Add("<Data><Node><name>n1</name><state>free</state><np>4</np></Node></Data>", "Job Id: 3\n    job_state = Q\n    Resource_List.select = 3:ncpus=2\n")
	f.Fuzz(func(t *testing.T, nodesText, jobsText string) {
		nodes, err := parsePBSNodes([]byte(nodesText))
		jobs, _ := parsePBSJobs([]byte(jobsText))
		checkListing(t, nodes, err, jobs)
	})
}

func checkListing(t *testing.T, nodes []Node, err error, jobs []Job) {
	t.Helper()
	if (err == nil) == (len(nodes) == 0) {
		t.Fatalf("there are %d nodes, and the error is %v", len(nodes), err)
	}
	for _, node := range nodes {
		if node.Occupied && node.Busy == "" {
			t.Fatalf("%+v is occupied, and could be stopped", node)
		}
	}
	for _, wholeNodes := range []bool{false, true} {
		for _, want := range demandOf(nodes, jobs, wholeNodes) {
			isUnlisted := func(name string) bool {
				return !slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == name })
			}
			if want.Count < 1 || want.Count > len(want.Nodes) || slices.ContainsFunc(want.Nodes, isUnlisted) {
				t.Fatalf("%+v is asked of %+v", want, nodes)
			}
		}
	}
}
