package pbs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

func reservation(id, state, place, nodes string) string {
	return fmt.Sprintf("Resv ID: %s.server\nReserve_Name = NULL\nreserve_state = RESV_%s\nreserve_start = Fri Jan 01 09:28:00 2027\n"+
		"reserve_end = Fri Jan 01 09:38:00 2027\nqueue = %[1]s\nResource_List.place = %[3]s\nresv_nodes = %s\n\n", id, state, place, nodes)
}

func TestReservationsAndTheirJobs(t *testing.T) {
	s := newSite(t, config.Queue{}, map[string]string{
		"pbsnodes -a": vnode("n1", "state = free / queue = R740") + vnode("n2", "state = free / sharing = force_excl"),
		"qstat -f -t": job("1", "job_state = Q / queue = S2 / -l select = 1") + job("2", "job_state = Q / queue = R740 / -l select = 1"),
		"pbs_rstat -f": reservation("R1", "RUNNING", "free", "(n1:ncpus=1)+(n1:ncpus=1)") + reservation("S2", "DEGRADED", "excl", "(n1:ncpus=1)") +
			reservation("M3", "CONFIRMED", "exclhost", "(n1:ncpus=1)+(n3[0]:ncpus=4+n3[1]:ncpus=4)") + reservation("R4", "CONFIRMED", "free", "(n2:ncpus=1)") +
			reservation("R5", "UNCONFIRMED", "free", "") + reservation("R6", "BEING_DELETED", "free", "(n1:ncpus=1)"),
	})
	jobs, err := s.Jobs(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	queues := collect.Map(jobs, func(j scheduler.Job) string { return j.Request.Reservation + "/" + j.Request.Choices[0][0].Partition })
	if !slices.Equal(queues, []string{"S2/", "/R740"}) {
		t.Errorf("the jobs' reservations and partitions are %q", queues)
	}
	reservations, err := s.Reservations(t.Context())
	got := collect.Map(reservations, func(r scheduler.Reservation) string {
		return fmt.Sprint(r.Name, r.Hosts, " shared=", r.IsShared, " maintenance=", r.IsMaintenance)
	})
	if want := []string{
		"R1[n1] shared=true maintenance=false", "S2[n1] shared=false maintenance=false",
		"M3[n1 n3] shared=false maintenance=true", "R4[n2] shared=false maintenance=false",
	}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	if start, r := time.Date(2027, 1, 1, 9, 28, 0, 0, time.Local), reservations[0]; !r.Start.Equal(start) || r.End.Sub(start) != 10*time.Minute {
		t.Errorf("it lasts from %v to %v", r.Start, r.End)
	}
}

func TestReservationsAreListedOnlyWherePbsRstatIsSureToWork(t *testing.T) {
	open, listed := vnode("n1", "state = free"), reservation("R1", "RUNNING", "free", "(n1:ncpus=1)")
	for name, s := range map[string]site{
		"Torque":        newSite(t, config.Queue{}, map[string]string{"pbsnodes -a": stanza("n1", "state = free"), "pbs_rstat -f": listed}),
		"nodes_command": newSite(t, config.Queue{NodesCommand: []string{"./pbsnodes", "-a"}}, map[string]string{"pbsnodes -a": open, "pbs_rstat -f": listed}),
		"jobs_command":  newSite(t, config.Queue{JobsCommand: []string{"true"}}, map[string]string{"pbsnodes -a": open, "pbs_rstat -f": listed}),
		"no program":    newSite(t, config.Queue{}, map[string]string{"pbsnodes -a": open}),
	} {
		if got, err := s.Reservations(t.Context()); got != nil || err != nil {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	failing := newSite(t, config.Queue{}, map[string]string{"pbsnodes -a": open, "pbs_rstat --version": ""})
	if _, err := failing.Reservations(t.Context()); !strings.Contains(fmt.Sprint(err), "no server") {
		t.Errorf("a failure of pbs_rstat gave %v", err)
	}
}

func errorOf[T any](parse func(io.Reader) (T, error), text string) error {
	_, err := parse(strings.NewReader(text))
	return err
}

func TestOutputThatIsNotUnderstoodIsNeverAnEmptyList(t *testing.T) {
	rstat := new(cluster).parseReservations
	for i, err := range []error{
		errorOf(parseHosts, ""), errorOf(parseHosts, "pbsnodes: no server"), errorOf(parseHosts, "<Data><Node>"),
		errorOf(parseJobs, "Job ID  Name  User"), errorOf(rstat, "Resv ID    Queue    User"),
		errorOf(rstat, strings.Replace(reservation("R1", "RUNNING", "free", "(n1:ncpus=1)"), "Fri Jan", "ven. janv.", 1)),
	} {
		if err == nil {
			t.Errorf("text %d was understood", i)
		}
	}
	if jobsErr, rstatErr := errorOf(parseJobs, "\n"), errorOf(rstat, ""); jobsErr != nil || rstatErr != nil {
		t.Errorf("an empty list gave %v and %v", jobsErr, rstatErr)
	}
}

func describeNodes(nodes []scheduler.Node) string {
	byKind := map[string][]string{}
	for _, n := range nodes {
		kind := fmt.Sprintf("%s/%d/%d", describeUse(n), n.Size[scheduler.CPUs], n.Size[scheduler.GPUs])
		byKind[kind] = append(byKind[kind], strings.Split(n.Name, ".")[0])
	}
	var parts []string
	for kind, names := range byKind {
		if len(names) > 4 {
			parts = append(parts, fmt.Sprint(len(names), " ", kind))
		} else {
			parts = append(parts, fleet.FoldHosts(names)+" "+kind)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "; ")
}

func describeJob(job scheduler.Job) string {
	switch {
	case job.Request != nil:
		return job.IDs[0] + " waits " + describeRequest(job.Request)
	case job.Hosts != nil:
		return job.IDs[0] + " on " + fleet.FoldHosts(job.Hosts)
	}
	return job.IDs[0]
}

// A node is "name use/CPUs/GPUs".
func TestEveryPublicSample(t *testing.T) {
	data := os.Getenv("NAPCTL_DATA")
	if data == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	const wholeNode = " waits 1x[cpus:24] 1/node nodes=1-1"
	wants := map[string]string{
		"pbspro-pbsnodes-polaris.txt": "x3002c0s7b1n0 free/64/4",
		"torque-pbsnodes-message.txt": "r5i0n6 free/20/0",
		"torque-pbsnodes-gpu.txt":     "r22g35 busy/36/4",
		"torque-pbsnodes-down.txt":    "r22g41 free+drained/36/4; r24g35 free/36/4",
		"torque-pbsnodes-x.xml":       "localhost busy+full/2/0",
		"torque-pbsnodes-a-ral.txt": "5 free/8/0; 6 busy+full/8/0; 6 busy/20/0; 6 free+drained/8/0; " +
			"lcg[1352,1357,1367] free+drained/12/0; lcg[1550-1551,1553-1554] busy+full/20/0",
		"pbspro-qstat-f.txt": "68350 waits 15x[cpus:16]; 68351 waits 15x[cpus:16]; 69301 on b[141-144]; 69302; 74164 on b[270,275]; 74165",
		"pbspro-qstat-f-newlines.txt": "549159; 555716 on r1i1n15,r1i2n[11-12],r2i4n13; 556491 on r3i1n2; " +
			"547637" + wholeNode + "; 547683" + wholeNode + "; 549004" + wholeNode + "; 549005" + wholeNode + "; 549008" + wholeNode,
	}
	paths, _ := filepath.Glob(filepath.Join(data, "pbs", "*"))
	if len(paths) != len(wants) {
		t.Errorf("there are %d samples, and %d expectations", len(paths), len(wants))
	}
	_, c := readNodes(t, vnode("n", "state = free"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		name := filepath.Base(path)
		if strings.Contains(name, "qstat") {
			got = strings.Join(collect.Map(readJobs(t, c, string(text)), describeJob), "; ")
		} else {
			nodes, _ := readNodes(t, string(text))
			got = describeNodes(nodes)
		}
		if got != wants[name] {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
