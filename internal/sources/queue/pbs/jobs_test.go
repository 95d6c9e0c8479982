package pbs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

// describeRequest writes a chunk as "COUNTxEACH", followed by whatever else is set in it.
func describeRequest(r *scheduler.Request) string {
	when := func(isSet bool, words ...any) string {
		if !isSet {
			return ""
		}
		return " " + fmt.Sprint(words...)
	}
	chunks := collect.Map(r.Choices[0], func(c scheduler.Chunk) string {
		part := c.Parts[0]
		return fmt.Sprint(part.Count, "x", strings.TrimPrefix(fmt.Sprint(part.Each), "map")) +
			when(part.MostPerNode > 0, part.MostPerNode, "/node") + when(c.MostNodes > 0, "nodes=", c.LeastNodes, "-", c.MostNodes) +
			when(c.Has != nil, "has ", c.Has) + when(c.Constraint.String() != "", c.Constraint) + when(c.Among != nil, "on ", c.Among) +
			when(c.Partition != "", "in ", c.Partition) + when(c.IsExclusive, "excl")
	})
	return strings.Join(chunks, " + ") + []string{"", " scatter", " pack"}[r.Arrangement] + when(r.GroupBy != "", "by ", r.GroupBy)
}

func checkRequests(t *testing.T, nodes string, wants map[string]string) {
	t.Helper()
	_, c := readNodes(t, nodes)
	for attributes, want := range wants {
		if got := describeRequest(readJobs(t, c, job("1", "job_state = Q / "+attributes))[0].Request); got != want {
			t.Errorf("%s:\n got %s\nwant %s", attributes, got, want)
		}
	}
}

func TestSelectAndPlace(t *testing.T) {
	checkRequests(t, vnode("n1", "state = free / has.disk = 1tb / has.seats = 4 / has.fat = True / has.model = a:b / has.soft = cuda,mkl / has.rack = 12 / has.mhz = 2400")+
		vnode("n2", "state = down"), map[string]string{
		"-l select = 3:ncpus=2:mem=1500kb:ngpus=1:mpiprocs=2+mem=2GW":                              "3x[cpus:2 gpu:1 memory:2] + 1x[cpus:1 memory:16384]",
		"-l select = 2 / schedselect = 2:ncpus=4:me\n\tm=1gb":                                      "2x[cpus:4 memory:1024]",
		"-l select = 1:ncpus=0:disk=2097152:seats=2 / -l ncpus = 0 / -l seats = 2 / -l disk = 2mb": "1x[cpus:0 disk:2 seats:2]",
		`-l select = 1:model="a:b":soft=mkl:fat=t+1:fat=false`:                                     "1x[cpus:1] model=a:b&soft=mkl&fat=True + 1x[cpus:1] fat=False",
		"-l select = 1:rack=12:mhz=2000 / -l ncpus = 1":                                            "1x[cpus:1] has map[mhz:2000] rack=12",
		"-l select = 1:vmem=4gb:site=x:thin=False":                                                 "1x[cpus:1]",
		"-l select = 1:thin=True":                                                                  "1x[cpus:1] thin=True",
		"-l select = 2:host=N2+vnode=n3[1]":                                                        "2x[cpus:1] nodes=1-1 on [n2] + 1x[cpus:1] nodes=1-1 on [n3]",
		"-l select = 2+1 / -l place = scatter:excl":                                                "2x[cpus:1] 1/node nodes=2-2 excl + 1x[cpus:1] 1/node nodes=1-1 excl scatter",
		"-l select = 2 / -l place = vscatter:shared":                                               "2x[cpus:1] 1/node nodes=2-2 scatter",
		"-l select = 2 / -l place = exclhost:pack":                                                 "2x[cpus:1] nodes=1-1 excl pack",
		"-l select = 2 / -l place = free:group=rack":                                               "2x[cpus:1] by rack",
		"-l select = 2 / -l place = group=host":                                                    "2x[cpus:1] nodes=1-1 pack",
		"-l select = 2:ncpus=4 / -l nodes = 2:ppn=4 / queue = workq":                               "2x[cpus:4]",
	})
}

func TestTheNodesHaveASayInSharing(t *testing.T) {
	node := func(name, sharing string) string {
		return vnode(name, fmt.Sprintf("state = free / queue = %s / sharing = %s", name[:1], sharing))
	}
	checkRequests(t, node("f", "force_excl")+node("d", "default_excl")+node("i", "ignore_excl")+node("m1", "force_excl")+node("m2", "default_shared")+
		node("v[0]", "default_shared")+node("v[1]", "default_shared"), map[string]string{
		"-l select = 1 / queue = f / -l place = shared":   "1x[cpus:1] in f excl",
		"-l select = 1 / queue = d":                       "1x[cpus:1] in d excl",
		"-l select = 1 / queue = d / -l place = shared":   "1x[cpus:1] in d",
		"-l select = 1 / queue = i / -l place = excl":     "1x[cpus:1] in i",
		"-l select = 1 / queue = m":                       "1x[cpus:1] in m",
		"-l select = host=m1 / queue = m":                 "1x[cpus:1] nodes=1-1 on [m1] in m excl",
		"-l select = 1 / queue = v / -l place = excl":     "1x[cpus:1] in v",
		"-l select = 1 / queue = v / -l place = exclhost": "1x[cpus:1] in v excl",
		"-l select = 4 / queue = v / -l place = vscatter": "4x[cpus:1] 2/node in v",
	})
}

func TestTorquesRequests(t *testing.T) {
	const one, tasks = " 1/node nodes=1-1", "req_information."
	checkRequests(t, stanza("n1", "state = free / properties = fat,ib / status = totmem=9gb"), map[string]string{
		"queue = batch":                                         "1x[cpus:1]",
		"-l nodes = 2:ppn=8:ib+n1:ppn=2":                        "2x[cpus:8] 1/node nodes=2-2 ib + 1x[cpus:2]" + one + " on [n1]",
		"-l nodes = fat:ppn=2+1:n1+n9+1:opa":                    "1x[cpus:2]" + one + " fat + 1x[cpus:1]" + one + " on [n1] + 1x[cpus:1]" + one + " on [n9] + 1x[cpus:1]" + one + " opa",
		"-l nodes = 1:gpus=2:Exclusive_Process:reseterr:mics=1": "1x[cpus:1 gpu:2 mics:1]" + one,
		"-l nodes = 1+1:ppn=2#ib#excl":                          "1x[cpus:1]" + one + " ib excl + 1x[cpus:2]" + one + " ib excl",
		"-l nodes = 1#shared / -l ncpus = 6":                    "1x[cpus:6]" + one,
		"-l procs = 12 / -l pmem = 2gb / -l vmem = 12gb":        "12x[cpus:1 memory:2048 vmem:1024]",
		"-l nodes = 1:ppn=3 / -l procs = 1 / -l mem = 4gb":      "1x[cpus:3 memory:3072]" + one + " + 1x[cpus:1 memory:1024]",
		"-l ncpus = 4 / -l mem = 1gb / -l pmem = 1gb":           "1x[cpus:4 memory:4096]",
		"-l feature = ib|opa:fat:!old / -l host = n1":           "1x[cpus:1] (ib|opa)&fat on [n1]",
		"-l nodes = 1 / -l neednodes = fat":                     "1x[cpus:1]" + one + " fat",
		"-l naccesspolicy = SINGLEJOB":                          "1x[cpus:1] excl",
		"-l naccesspolicy = singletask / -l procs = 2":          "2x[cpus:1] 1/node excl",
		"node_exclusive = True":                                 "1x[cpus:1] excl",
		tasks + "task_count.0 = 4 / " + tasks + "lprocs.0 = 2 / " + tasks + "memory.0 = 2048kb / " + tasks + "maxtpn.0 = 2 / " + tasks + "features.0 = ib / " +
			tasks + "task_count.1 = 1 / " + tasks + "lprocs.1 = all / " + tasks + "gpus.1 = 1": "4x[cpus:2 memory:2] 2/node ib + 1x[cpus:1 gpu:1] 1/node excl",
	})
	// A node that is down does not tell its virtual memory, and must still be woken.
	checkRequests(t, stanza("n1", "state = down"), map[string]string{"-l vmem = 1gb": "1x[cpus:1]"})
}

func TestWhichJobsWaitForNodes(t *testing.T) {
	const queued, begun = "job_state = Q", "job_state = B / array_state_count = Queued:5 Running:2 Exiting:1 Expired:0 / array_indices_remaining = "
	said := func(comment string) string { return job("7", queued+" / comment = "+comment) }
	_, c := readNodes(t, stanza("n1", "state = free"))
	for text, want := range map[string]string{
		job("7", "job_state = R / exec_host = n1/0-3+n2/\n\t0*4+n1/4") + job("8", "job_state = C / exec_host = n3/0"): "[7] on [n1 n2]",
		job("7", "job_state = H") + job("8", "job_state = W"):                                                         "[7]; [8]",
		job("7", queued+" / Execution_Time = Fri Jan  1 08:28:00 2200"):                                               "[7]",
		job("7", "job_state = R / Variable_List = A=x / job_state = C / exec_host = n1/0"):                            "[7] on [n1]",

		job("7[]", queued+" / array_indices_remaining = 1-3") + job("7[1]", queued) + job("7[2]", queued):     "[7] waits 3",
		job("7[]", begun+"4-10:2,20") + job("7[1]", "job_state = R / exec_host = n1/0") + job("7[4]", queued): "[7] waits 5; [7[1] 7] on [n1]",
		job("7[]", begun+"-"):                         "[7]",
		job("7[]", begun+"4-8 / max_run_subjobs = 5"): "[7] waits 2",
		job("7[]", begun+"4-8 / max_run_subjobs = 3"): "[7]",

		job("7[]", queued+" / job_array_request = 1-9%4"):                                                    "[7] waits 4",
		job("7[]", queued+" / job_array_request = 1-2") + job("7[1]", queued) + job("7[2]", "job_state = H"): "[7]; [7[1] 7] waits 1; [7[2] 7]",
		job("7[1]", queued+" / job_array_request = 1-9"):                                                     "[7[1] 7] waits 1",

		said("Not Running: User has reached queue lim running job limit."):               "[7]",
		said("Not Running: would exceed project p's limit on resource ncpus in complex"): "[7]",
		said("Not Running: Queue not started."):                                          "[7]",
		said("Not Running: Insufficient amount of server resource: matlab (R: 1 A: 0)"):  "[7]",
		said("Not Running: Job will run in nonprimetime only"):                           "[7]",
		said("Not Running: Node has reached job run limit"):                              "[7] waits 1",
		said("Not Running: Insufficient amount of resource: limited (R: 1 A: 0)"):        "[7] waits 1",
		said("Can Never Run: Not enough total nodes available"):                          "[7] waits 1",
		said("asked for a higher limit"):                                                 "[7] waits 1",
		said("Not Running: Job would conflict with reservation or top job"):              "[7] waits 1 outranked",
		said("Not Running: Draining system to allow starving job to run"):                "[7] waits 1 outranked",
	} {
		got := collect.Map(readJobs(t, c, text), func(j scheduler.Job) string {
			switch {
			case j.Request != nil:
				return fmt.Sprint(j.IDs, " waits ", j.Copies, map[bool]string{true: " outranked"}[j.IsOutranked])
			case j.Hosts != nil:
				return fmt.Sprint(j.IDs, " on ", j.Hosts)
			}
			return fmt.Sprint(j.IDs)
		})
		if strings.Join(got, "; ") != want {
			t.Errorf("%sgot %q, want %s", text, got, want)
		}
	}
}

func TestJobsShareARequestWhateverTheirTimes(t *testing.T) {
	const queued = "Job_Owner = ann@login / job_state = Q / etime = Tue Apr  9 18:26:32 2013 / -l select = 2 / "
	_, c := readNodes(t, vnode("n", "state = free"))
	jobs := readJobs(t, c, job("1", queued+"-l walltime = 100:30:05")+
		job("2", queued+"-l min_walltime = 10:00 / -l max_walltime = 02:00:00 / Execution_Time = Wed Apr 10 00:00:00 2013")+job("3", queued+"-l place = pack"))
	if jobs[0].Request != jobs[1].Request || jobs[0].Request == jobs[2].Request {
		t.Errorf("got %+v", jobs)
	}
	for i, want := range []string{"ann Apr  9 18:26:32 100h30m5s", "ann Apr 10 00:00:00 10m0s", "ann Apr  9 18:26:32 0s"} {
		if got := fmt.Sprint(jobs[i].User, " ", jobs[i].Since.Format(time.Stamp), " ", jobs[i].TimeLimit); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func BenchmarkFiftyThousandJobs(b *testing.B) {
	var text strings.Builder
	unread := strings.Repeat(" / Output_Path = login:/home/ann/a/folder/with/results/job.out", 20) +
		" / Variable_List = A=1," + strings.Repeat("\n\tPBS_O_PATH=/usr/local/bin:/bin:/usr/bin:/usr/local/sbin:/usr/sbin:/sbin,", 8)
	for i := range 50_000 {
		text.WriteString(job(fmt.Sprint(i), fmt.Sprintf("Job_Owner = ann@login / job_state = Q / queue = workq / -l ncpus = 8 / -l nodect = 2 / -l place = free / "+
			"-l select = 2:ncpus=4:mem=%dmb / -l walltime = 01:00:00 / comment = Not Running: Not enough free nodes available / etime = Tue Apr  9 18:26:32 2013", i%500)+unread))
	}
	_, c := readNodes(b, vnode("n", "state = free"))
	b.ReportAllocs()
	for b.Loop() {
		if jobs := readJobs(b, c, text.String()); len(jobs) != 50_000 {
			b.Fatalf("there are %d jobs", len(jobs))
		}
	}
}
