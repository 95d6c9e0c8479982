package pbs

import (
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

func FuzzListings(f *testing.F) {
	f.Add(stanza("n1", "state = free / np = 8 / properties = ib")+stanza("n2", "state = offline / note = napctl: power saving; old / jobs = 0/2.s"),
		job("1[]", "job_state = Q / -l nodes = 2:ppn=4:ib+n1#excl / -l mem = 4gb / job_array_request = 1-5%2")+job("2", "job_state = R / exec_host = n2/0+\n\tn2/1"))
	f.Add("<Data><Node><name>n1</name><state>free</state><np>4</np></Node></Data>", job("3", "job_state = Q / req_information.task_count.0 = 2"))
	f.Add(vnode("n[0]", "state = free / has.fat = True / has.disk = 1tb")+vnode("n[1]", "state = job-busy / comment = a\nb / used.ncpus = 1"),
		job("3[]", "job_state = B / array_indices_remaining = 1-9:2 / -l select = 3:ncpus=2:fat=f+disk=1gw / -l place = scatter:group=fat"))
	f.Fuzz(func(t *testing.T, nodesText, jobsText string) {
		hosts, err := parseHosts(strings.NewReader(nodesText))
		if (err == nil) == (len(hosts) == 0) {
			t.Fatalf("there are %d hosts, and the error is %v", len(hosts), err)
		}
		nodes, c := survey(hosts)
		for _, node := range nodes {
			if (node.HasJobs || node.IsReserved) && node.Busy == "" {
				t.Fatalf("%+v is occupied, and could be stopped", node)
			}
		}
		listing, _ := parseJobs(strings.NewReader(jobsText))
		for _, job := range listing.jobs {
			if (job.Request != nil) != (job.Copies > 0) {
				t.Fatalf("%+v has either a request or copies", job)
			}
		}
		for _, a := range listing.asks {
			if chunks := c.request(a, false).Choices[0]; len(chunks) == 0 || slices.ContainsFunc(chunks, isOutOfRange) {
				t.Fatalf("%v asks for %#v", a.values, chunks)
			}
		}
	})
}

func isOutOfRange(chunk scheduler.Chunk) bool {
	for _, amount := range chunk.Parts[0].Each {
		if amount < 0 || amount > mostAmount {
			return true
		}
	}
	return chunk.Parts[0].Count < 1 || chunk.MostNodes > 0 && chunk.MostNodes < chunk.LeastNodes
}
