package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// writeRecords writes a reply of Slurm 25.11's, with copies of a real record in which some fields are replaced.
func (s *site) writeRecords(list, sample string, count int, fields func(i int) map[string]string) (bytes int64) {
	text, err := os.ReadFile(filepath.Join("testdata", "slurm", sample))
	must(s.t, err)
	var record map[string]json.RawMessage
	must(s.t, json.Unmarshal(text, &record))
	file, err := os.Create(s.path(list + ".json"))
	must(s.t, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	fmt.Fprintf(out, "{\"errors\": [], %q: [", list)
	for i := range count {
		for name, value := range fields(i) {
			record[name] = json.RawMessage(value)
		}
		text, err := json.MarshalIndent(record, "    ", "  ")
		must(s.t, err)
		fmt.Fprint(out, map[bool]string{true: ",\n    "}[i > 0], string(text))
	}
	fmt.Fprint(out, "]}")
	must(s.t, out.Flush())
	bytes, err = file.Seek(0, io.SeekCurrent)
	must(s.t, err)
	return bytes
}

// BenchmarkWaitingJobs times `napctl plan` from launch to exit on 10,000 nodes that are off, with 50,000 waiting jobs and with none.
func BenchmarkWaitingJobs(b *testing.B) {
	const nodes, jobs = 10_000, 50_000
	number := func(n int) string { return fmt.Sprintf(`{"set": true, "infinite": false, "number": %d}`, n) }
	s := newBareSite(b, fmt.Sprintf(`
node "n[1-%d]" {
  watts = 200 + 100 * (each.number %% 4)
  power "sim" {}
}
queue "slurm" {
  nodes         = "n[1-%[1]d]"
  nodes_command = ["cat", "nodes.json"]
  jobs_command  = ["cat", var.jobs]
}
variable "jobs" { default = "none.json" }`, nodes))
	s.write("none.json", `{"jobs": []}`)
	s.writeRecords("nodes", "node-25.11.json", nodes, func(i int) map[string]string {
		kind := (i + 1) % 4
		return map[string]string{
			"name": fmt.Sprintf(`"n%d"`, i+1), "state": `["IDLE", "DRAIN"]`, "reason": `"napctl: power saving"`, "partitions": `["p"]`, "specialized_memory": "0",
			"effective_cpus": fmt.Sprint(32 << (kind / 2)), "real_memory": fmt.Sprint(256_000 << kind), "features": fmt.Sprintf(`["gen%d", "rack%d"]`, kind, i/40),
			"gres": []string{`""`, `""`, `"gpu:t4:4"`, `"gpu:a100:8"`}[kind],
		}
	})
	// Nearly every job asks for another amount of memory, so that few can be packed as one.
	rng := rand.New(rand.NewPCG(1, 1))
	size := s.writeRecords("jobs", "job-25.11.json", jobs, func(i int) map[string]string {
		width, cpus := 1, 1<<rng.IntN(4)
		if rng.IntN(100) == 0 {
			width = 2 << rng.IntN(5)
		}
		gres := []string{"", "", "", "", "", "", "gres/gpu:1", "gres/gpu:a100:2"}[rng.IntN(8)]
		features := []string{"", "", "", "gen0|gen1", "(gen1|gen2)", "[rack1|rack2|rack3]"}[rng.IntN(6)]
		return map[string]string{
			"job_id": fmt.Sprint(i + 1), "node_count": number(width), "max_nodes": number(width), "tasks": number(width), "cpus": number(width * cpus),
			"cpus_per_task": number(cpus), "memory_per_cpu": number(500 + rng.IntN(8000)), "tres_req_str": fmt.Sprintf(`"cpu=%d,node=%d"`, width*cpus, width),
			"tres_per_node": strconv.Quote(gres), "features": strconv.Quote(map[bool]string{true: features}[gres == ""]),
		}
	})
	s.run(0, "apply")
	took, peak := map[string]time.Duration{}, map[string]int64{}
	for b.Loop() {
		for _, file := range []string{"none", "jobs"} {
			began := time.Now()
			p := s.run(0, "plan --var jobs="+file+".json")
			took[file], peak[file] = took[file]+time.Since(began), max(peak[file], p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			p.wantText(map[string]string{"none": "No changes", "jobs": "waiting jobs"}[file])
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(size)/1e6, "JSON-MB")
	for file := range took {
		b.ReportMetric(took[file].Seconds()/float64(b.N), file+"-s")
		b.ReportMetric(float64(peak[file])*1024/1e6, file+"-peak-MB")
	}
	b.ReportMetric((took["jobs"]-took["none"]).Seconds()/float64(b.N), "difference-s")
	b.ReportMetric(float64(took["jobs"])/float64(took["none"]), "jobs/none")
}
