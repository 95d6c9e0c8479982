package workload

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"golang.org/x/text/encoding/unicode"
)

func swfRow(id, submit, runtime, allocated, requested, estimate, status any) string {
	return fmt.Sprintln(id, submit, -1, runtime, allocated, -1, -1, requested, estimate, -1, status, "1 1 -1 -1 -1 -1 -1")
}

func berlin(t testing.TB) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// describe writes a job as "arrival+runtime size", with whatever else is set.
func describe(trace *Jobs) string {
	var parts []string
	if !trace.Start.IsZero() {
		parts = append(parts, trace.Start.Format(time.RFC3339))
	}
	for _, job := range trace.Jobs {
		text := fmt.Sprintf("%g+%g", job.Arrival.Seconds(), job.Runtime.Seconds())
		add := func(set bool, format string, value any) {
			if set {
				text += fmt.Sprintf(format, value)
			}
		}
		add(job.Nodes != 0, " %dn", job.Nodes)
		add(job.CPUs != 0, " %dc", job.CPUs)
		add(job.GPUs != 0, " %dg", job.GPUs)
		add(job.MemoryGB != 0, " %gGB", job.MemoryGB)
		add(job.Estimate != 0, " limit=%g", job.Estimate.Seconds())
		add(job.Load != 1, " load=%g", job.Load)
		add(job.HasDeadline, " wait=%g", job.LongestWait.Seconds())
		if ran := job.Recorded; ran != nil {
			text += fmt.Sprintf(" on %s after %g for %g", ran.Hosts, ran.Wait.Seconds(), ran.Length.Seconds())
			add(ran.Group != "", " in %s", ran.Group)
		}
		parts = append(parts, text)
	}
	for _, reason := range slices.Sorted(maps.Keys(trace.Skipped)) {
		parts = append(parts, fmt.Sprint(trace.Skipped[reason], " ", reason))
	}
	return strings.Join(parts, "; ")
}

var goodJobs = []struct{ name, format, text, want string }{
	{"swf", "swf", "; UnixStartTime: 1798761600\n; TimeZoneString: US/Pacific\n; Queue: 1 batch\n" +
		swfRow(1, 10, 60.5, 4, 8, 600, 1) + "; a note\n" + swfRow(2, 5, 30, -1, 2, -1, 0) + swfRow(3, 20, 0, 4, 4, 60, 5) +
		swfRow(4, 20, -1, 4, 4, 60, 5) + swfRow(5, 20, 9, -1, -1, 60, 1) + swfRow(6, -1, 9, 1, 1, 60, 1),
		"2026-12-31T16:00:00-08:00; 5+30 2c; 10+60.5 4c limit=600; 1 no processors; 2 no run time; 1 no submit time"},
	{"swf with parts and their sum", "swf",
		swfRow(1, 0, 30, 4, 4, -1, 1) + swfRow(1, 0, 10, 4, 4, -1, 2) + swfRow(1, -1, 20, 4, 4, -1, 3), "0+30 4c"},
	{"swf with the sum last", "swf", swfRow(1, 0, 10, 4, 4, -1, 2) + swfRow(1, -1, 20, 4, 4, -1, 4) + swfRow(1, 0, 30, 4, 4, -1, 0), "0+30 4c"},
	{"swf with parts alone", "swf",
		swfRow(1, 0, 10, 4, 4, -1, 2) + swfRow(2, 0, 7, 1, 1, -1, 1) + swfRow(1, -1, 20, 4, 4, -1, 3), "0+30 4c; 0+7 1c"},
	{"swf with no limit", "swf", swfRow(1, 0, 10, 4, 4, 2147483647, 1), "0+10 4c"},

	{"sacct", "sacct", `State|NNodes|JobID|JobName|Submit|Start|End|Elapsed|Timelimit
COMPLETED|2|7|"a|b|2027-01-14T08:01:00|2027-01-14T08:02:00|2027-01-15T09:02:00|1-01:00:00|2-00:00:00
COMPLETED|1|7.batch|batch|2027-01-14T08:02:00|2027-01-14T08:02:00|2027-01-15T09:02:00|1-01:00:00|
TIMEOUT|1.50K|8_1|c|2027-01-14T08:00:00|2027-01-14T08:02:00|2027-01-14T08:07:30|05:30|Partition_Limit
FAILED|1|9+0|c|2027-01-14T08:03:00|2027-01-14T08:03:00|2027-01-14T08:03:01|00:00:01|UNLIMITED
CANCELLED by 5|1|10|d|2027-01-14T07:00:00|None|2027-01-14T08:00:00|00:00:00|30:00
PENDING|1|11_[1-9%2]|d|2027-01-14T07:00:00|Unknown|Unknown|00:00:00|30:00
RUNNING|1|12|d|2027-01-14T07:00:00|2027-01-14T07:00:00|Unknown|09:00:00|1-00:00:00
`, "2027-01-14T08:00:00+01:00; 0+330 1536n; 60+90000 2n limit=172800; 180+1 1n; 2 never ran; 1 still running"},
	{"sacct -p with raw columns", "sacct", "JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|NCPUS|JobName|\n1|1798761600|90|5|2K|a|b|\n",
		"2027-01-01T01:00:00+01:00; 0+90 2048c limit=300"},
	{"sacct across a change of the clocks", "sacct",
		"JobID|Submit|Start|End|AllocNodes\n1|2027-03-28T01:00:00|2027-03-28T01:30:00|2027-03-28T03:30:00|1\n" +
			"2|2027-10-31T02:30:00|2027-10-31T04:00:00|2027-10-31T05:00:00|1\n",
		"2027-03-28T01:00:00+01:00; 0+3600 1n; 1 in the hour that the clocks repeat"},
	{"sacct with Eligible", "sacct", "JobID|Submit|Eligible|Elapsed|NNodes|State\n1|1798761600|1798761700|01:00|1|CD\n" +
		"2|1798761600|Unknown|02:00|1|CD\n3|1798761600|1798761600|02:00|1|RUNNING\n",
		"2027-01-01T01:00:00+01:00; 0+120 1n; 100+60 1n; 1 still running"},
	// Job 1 was suspended for 20 s, job 2 was requeued, and job 5 has the Start that -T gives a job that never ran.
	{"sacct with node lists", "sacct", `JobID|Submit|Eligible|Start|End|Elapsed|NNodes|AllocTRES|NodeList|State
1|1798761600|1798761610|1798761640|1798761700|00:00:40|2|billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G,mem=62.50G,node=2|n[1,3]|COMPLETED
1.batch|1798761640|1798761640|1798761640|1798761700|00:00:40|1|cpu=4,mem=32000M,node=1|n1|COMPLETED
2|1798761620|1798761620|1798761620|1798761630|00:00:10|1|cpu=1,mem=512M,node=1|n2|REQUEUED
2|1798761630|1798761750|1798761760|1798761790|00:00:30|1|cpu=1,mem=512M,node=1|n4|COMPLETED
3+0|1798761800|1798761800|1798761800|1798761810|00:00:10|1|cpu=2,gres/gpu:t4=1,gres/gpu:a100=2,node=1|g1|COMPLETED
3+1|1798761800|1798761800|1798761800|1798761820|00:00:20|1|cpu=2,mem=1T,node=1|big|COMPLETED
3+1.0|1798761800|1798761800|1798761800|1798761820|00:00:20|1|cpu=2,mem=1T,node=1|big|COMPLETED
4_[1-9%2]|1798761800|Unknown|Unknown|Unknown|00:00:00|1||None assigned|PENDING
5|1798761800|1798761800|1798761900|1798761900|00:00:00|1||None assigned|CANCELLED by 0
6|1798761800|Unknown|None|1798761900|00:00:00|1||None assigned|CANCELLED by 0
7|1798761810|1798761810|1798761810|Unknown|00:05:00|1|cpu=1,node=1|n1|RUNNING
`, "2027-01-01T01:00:10+01:00; 0+40 2n 8c 2g 62.5GB on n[1,3] after 30 for 60; 10+10 1n 1c 0.5GB on n2 after 0 for 10; " +
		"140+30 1n 1c 0.5GB on n4 after 10 for 30; 190+10 1n 2c 3g on g1 after 0 for 10 in 3; 190+20 1n 2c 1024GB on big after 0 for 20 in 3; " +
		"200+300 1n 1c on n1 after 0 for 300; 3 never ran"},
	{"sacct with only node lists and times", "sacct", "JobID|Start|End|NodeList\n1|1798761600|Unknown|n[1-2],g1\n2|1798761610|1798761690|n3\n",
		"2027-01-01T01:00:00+01:00; 0+90 3n on n[1-2],g1 after 0 for 90; 10+80 1n on n3 after 0 for 80"},
	{"sacct with ReqMem", "sacct", "JobID|Submit|Elapsed|NNodes|NCPUS|ReqMem\n1|1798761600|01:00|2|8|4G\n2|1798761600|01:00|2|8|4Gn\n" +
		"3|1798761600|01:00|2|8|512Mc\n4|1798761600|01:00|2|8|0?\n",
		"2027-01-01T01:00:00+01:00; 0+60 2n 8c 4GB; 0+60 2n 8c 8GB; 0+60 2n 8c 4GB; 0+60 2n 8c"},
	{"swf with memory", "swf", "1 0 -1 10 4 -1 -1 4 -1 524288 1 1 1 -1 -1 -1 -1 -1\n", "0+10 4c 2GB"},
	{"csv with memory and GPUs", "csv", "arrival,runtime,cpus,Memory (GB),GPUs\n0,1,4,7.5,2\n0,1,4,,\n", "0+1 4c 2g 7.5GB; 0+1 4c"},

	{"thesis", "thesis", "7\t8\t0.16\t2\t0\n1\t3\t50\t1\t4\n9\t0\t50\t1\t4", "1+3 1n load=0.5 wait=4; 7+8 2n wait=0; 1 no run time"},
	{"thesis with blanks and a title", "thesis", "Jobs for the first test\n 1  3 50,5 1 4\n", "1+3 1n load=0.505 wait=4"},
	{"thesis with a header", "thesis", "Nodes,Arrival (s),Duration (s),CPU %,Longest wait (s),Note\n2,1,3,50,4,x\n", "1+3 2n load=0.5 wait=4"},

	{"csv", "csv", "name,arrival,runtime,nodes,cpus,estimate,load,longest_wait\n" +
		"a,9,1:00:00,2,64,2h,0.5,0\nb,5,2.5,,3,,40%,\nc,5,1,1,,,,1m\nd,5,1,0,0,,,\n",
		"5+2.5 3c load=0.4; 5+1 1n wait=60; 9+3600 2n 64c limit=7200 load=0.5 wait=0; 1 no processors"},
	{"csv with dates", "csv", "arrival,runtime,cpus\n2027-01-14 09:00,5,1\n2027-01-14T07:59:00Z,6,1\n",
		"2027-01-14T08:59:00+01:00; 0+6 1c; 60+5 1c"},
	{"csv with Unix times", "csv", "arrival;runtime;nodes\n1798761600;2,5;1\n", "2027-01-01T01:00:00+01:00; 0+2.5 1n"},
	{"csv with three decimals", "csv", "arrival_s,runtime,nodes\n46000.5,1.125,1\n", "46000.5+1.125 1n"},
}

func TestJobs(t *testing.T) {
	for _, c := range goodJobs {
		for _, format := range []string{c.format, ""} {
			t.Run(c.name+"/"+format, func(t *testing.T) {
				trace, err := parseJobs("f", c.text, format, berlin(t))
				if err != nil {
					t.Fatal(err)
				}
				if got := describe(trace); got != c.want {
					t.Errorf("got  %s\nwant %s", got, c.want)
				}
			})
		}
	}
}

func TestThesisFormatTakesAnyHeaderInItsOrder(t *testing.T) {
	for _, header := range []string{"t,d,u,n,w", "arrival,duration,u,n,w"} {
		trace, err := parseJobs("f", header+"\n1,3,50,2,4\n", "thesis", time.UTC)
		if err != nil || describe(trace) != "1+3 2n load=0.5 wait=4" {
			t.Errorf("%s gives %+v, %v", header, trace, err)
		}
	}
}

const csvHeader = "arrival,runtime,nodes\n"

var badJobs = []struct{ format, text, want string }{
	{"", "", "f: the file has no jobs: it needs"},
	{"", csvHeader, "f: the file has no jobs to replay"},
	{"", csvHeader + "0,0,1\n", "no jobs to replay; 1 skipped (no run time)"},
	{"", "1 2 3\n", "f: line 1: the row has 3 cells, which fits no format"},
	{"", "a,b,c,d,e\n1,2,3,4,5\n", "line 1: the header does not tell the format"},
	{"", swfRow(1, 0, 5, 1, 1, 1, 1) + "2 0 5\n", "line 2: the row ends after cell 3 of 18"},
	{"", swfRow(1, 0, "NaN", 1, 1, 1, 1), `line 1: the run time "NaN" must be a number`},
	{"", swfRow(1, 0, "1e999", 1, 1, 1, 1), `"1e999" must be a number`},
	{"", swfRow(1, 0, "1e18", 1, 1, 1, 1), "is past the limit of 3650 days"},
	{"", swfRow(1, -5, 1, 1, 1, 1, 1), `the submit time "-5" must not be negative`},
	{"", ";\n; UnixStartTime: soon\n" + swfRow(1, 0, 1, 1, 1, 1, 1), `line 2: UnixStartTime "soon"`},
	{"", "JobID|JobName|State\n1|a|FAILED\n", "the header lacks Submit and Elapsed and NNodes: run " + sacctCommand},
	{"sacct", "1|1798761600|01:00|1\n", "line 1: the header lacks JobID"},
	{"", "JobID Submit Elapsed NNodes\n----- ------ ------- ------\n", "unless it is given -P"},
	{"", "JobID|JobName|Submit|Elapsed|NNodes|WorkDir\n1|a|b|1798761600|01:00|1|/\n", "line 2: the row has a | inside a cell"},
	{"", "JobID|Submit|Elapsed|NNodes\n1|1798761600|90|1\n", `Elapsed "90" must be a duration`},
	{"", "JobID|Submit|Start|End|NNodes\n1|1798761600|1798761609|1798761605|1\n", "must not be before the job's start"},
	{"", "JobID|Start|End|NodeList\n1|1798761600|1798761605|n[001-004,00+\n", `NodeList "n[001-004,00+" is cut short`},
	{"", "JobID|Start|End|NodeList\n1|1798761600|1798761605|n[4-1]\n", "must be a host list"},
	{"", "JobID|Submit|Elapsed|AllocTRES\n1|1798761600|01:00|billing=1+\n", "is cut short"},
	{"", "JobID|Submit|Elapsed|AllocTRES\n1|1798761600|01:00|cpu=1,mem=lots\n", "must be a number"},
	{"", "arrival,runtime,cpus,memory_gb\n0,1,1,-1\n", `memory_gb "-1" must be from 0`},
	{"", "1O 3 50 1 4\n2 3 50 1 4\n", `line 1: the arrival "1O"`},
	{"", "1 3 150 1 4\n", `the CPU % "150" must be from 0 to 100`},
	{"", "1\t1.500\t41,07\t1\t4\n", "could have a decimal mark or a thousands separator"},
	{"", "arrival\truntime\tnodes\n0\t1.500\t1\n", "could have a decimal mark or a thousands separator"},
	{"thesis", "duration,arrival,u,n,w\n1,2,3,4,5\n", "or have them in that order"},
	{"", "arrival,runtime\n1,2\n", "a column named nodes or cpus"},
	{"", "arrival,runtime,nodes,Nodes\n", "columns 3 and 4 the same name"},
	{"", "arrival,runtime,nodes,estimate (min)\n", `did you mean "estimate"?`},
	{"", "arrival,runtime,nodes,cpu\n", `name it "cpus" for a count`},
	{"", "arrival,runtime,nodes,load\n0,1,1,40\n", `load "40" must be above 0 and at most 1`},
	{"", csvHeader + "0,1,1.5\n", `nodes "1.5" must be a whole number`},
	{"", csvHeader + "0,1:30,1\n", "write H:MM:SS"},
	{"", csvHeader + "0,1,500,1\n", "the row has 4 cells, but the table has 3 columns"},
	{"", csvHeader + "0,\"1,500\",1\n", "thousands separator"},
	{"", csvHeader + "0,1\",1\n", "line 2: the row has a misplaced double quote"},
	{"", csvHeader + csvHeader, "line 2: the row repeats the header"},
	{"", csvHeader + "01/02/2027,1,1\n", "must have its year first"},
	{"", csvHeader + "46401.25,1,1\n", "a spreadsheet's day numbers"},
	{"", csvHeader + "5,1,1\nx,1,1\n", `line 3: arrival "x" must be a number of seconds, as on line 2`},
	{"", csvHeader + "5,1,1\n2027-01-01,1,1\n", "is not of the same kind as on line 2"},
	{"", csvHeader + "2027-01-01,1,1\n2007-01-01,1,1\n", "lines 3 and 2 are further apart than the limit"},
	{"", csvHeader + strings.Repeat("0,x,1\n", 8), "days\nf: bad rows not listed: 3"},
	{"", csvHeader + strings.Repeat("0,x,1\n", 2000), "bad rows not listed: at least 995"},
}

func TestBadJobs(t *testing.T) {
	for _, c := range badJobs {
		if _, err := parseJobs("f", c.text, c.format, time.UTC); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q gives %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestTooManyJobs(t *testing.T) {
	_, err := parseJobs("f", csvHeader+strings.Repeat("0,1,1\n", MaxJobs+9), "", time.UTC)
	if want := "f: line 2000002: the file has more jobs than the limit"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestUnknownFormat(t *testing.T) {
	if _, err := ReadJobs("f", "pbs", nil); err == nil || !strings.Contains(err.Error(), "swf, sacct, thesis, csv") {
		t.Errorf("got %v, want a list of the formats", err)
	}
}

// savings are the ways in which a file may be saved and mean the same.
var savings = map[string]func(string) string{
	"BOM":        func(s string) string { return "\uFEFF" + s },
	"CRLF":       func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"empty rows": func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \n") },
	"title":      func(s string) string { return "Our cluster, as it was in May 2027\n\n" + s },
	"UTF-16": func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	},
	"gzip": func(s string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(s))
		w.Close()
		return packed.String()
	},
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestJobsAsSaved(t *testing.T) {
	for _, c := range goodJobs {
		for name, save := range savings {
			trace, err := ReadJobs(saved(t, save(c.text)), "", berlin(t))
			if err != nil {
				t.Errorf("%s, %s: %v", c.name, name, err)
			} else if got := describe(trace); got != c.want {
				t.Errorf("%s, %s: got %s, want %s", c.name, name, got, c.want)
			}
		}
	}
}

func TestJobsFromASpreadsheet(t *testing.T) {
	want, err := parseJobs("f", csvHeader+"0,2.5,1\n", "", time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		";Jobs;;;\n;;;;\n;ARRIVAL;Run time (s);Nodes;\n;0;2,5;1;\n;;;;\n",
		"\"arrival\"|\"runtime\"|\"nodes\"\n\"0\"|\"2.5\"|\"1\"\n",
		"arrival  runtime  nodes\n      0      2.5      1\n",
	} {
		if got, err := parseJobs("f", text, "", time.UTC); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

// checkJobs asserts what the simulator relies on.
func checkJobs(t *testing.T, jobs []Job) {
	t.Helper()
	var last time.Duration
	for i, job := range jobs {
		if job.Arrival < last || job.Runtime <= 0 || min(job.Estimate, job.LongestWait) < 0 ||
			max(job.Arrival, job.Runtime, job.Estimate, job.LongestWait) > MaxLength ||
			min(job.Nodes, job.CPUs, job.GPUs) < 0 || job.MemoryGB < 0 || (job.Recorded == nil) != (jobs[0].Recorded == nil) ||
			job.Recorded != nil && (job.Recorded.Wait < 0 || job.Recorded.Length <= 0) || max(job.Nodes, job.CPUs) < 1 || !(job.Load > 0 && job.Load <= 1) {
			t.Fatalf("job %d, after an arrival at %v, is %+v", i, last, job)
		}
		last = job.Arrival
	}
}

func FuzzJobs(f *testing.F) {
	for _, c := range goodJobs {
		f.Add(c.text)
	}
	for _, c := range badJobs {
		f.Add(c.text[:min(len(c.text), 200)])
	}
	zone := berlin(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range append([]string{""}, JobFormats...) {
			trace, err := parseJobs("f", text, format, zone)
			switch {
			case err == nil && len(trace.Jobs) == 0:
				t.Fatal("no jobs and no error")
			case err == nil:
				checkJobs(t, trace.Jobs)
			case !strings.HasPrefix(err.Error(), "f: "):
				t.Fatalf("the error does not name the file: %v", err)
			}
		}
	})
}
