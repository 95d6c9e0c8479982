package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/napctl/napctl/internal/testing/peer"
)

// layout says how much of a file may be saved in another way.
type layout int

const (
	plainText layout = iota
	// rowsOfText has any separator, but its numbers are converted by HCL.
	rowsOfText
	rowsOfNumbers
)

const (
	planSite   = "-C site plan --var-file site.vars --var-file vars.json --observed on.json --at 2027-03-25T12:00:00Z"
	heatOfRoom = "-C room estimate --observed on.json --json"
	reportPast = "-C past report --since 2026-03-01 --until 2026-03-02 --csv"
	replayJobs = "-C jobs simulate --csv --var file="
)

// inputFiles has each kind of file, with its limit as docs/reference/input-files.md gives it.
// The script input_files.txtar holds them, and checks the values that they are read as.
var inputFiles = []struct {
	file, command string
	layout        layout
	mebibytes     int64
}{
	{"site/main.hcl", planSite, plainText, 64},
	{"site/site.vars", planSite, plainText, 64},
	{"site/vars.json", planSite, plainText, 64},
	{"site/pool.json", planSite, plainText, 64},
	{"site/kept.txt", planSite, plainText, 64},
	{"site/holidays.txt", strings.Replace(planSite, "03-25", "03-26", 1), plainText, 64},
	{"site/nodes.csv", planSite, rowsOfText, 64},
	{"calibrated/calibration.csv", "-C calibrated plan --observed on.json", rowsOfNumbers, 64},
	{"site/on.json", planSite, plainText, 64},
	{"room/model.json", heatOfRoom, plainText, 64},
	{"room/matrix.txt", heatOfRoom, rowsOfNumbers, 64},
	{"room/log.csv", "-C room estimate fit log.csv", rowsOfNumbers, 64},
	{"power.csv", "learn power.csv --target watts --folds 2", rowsOfNumbers, 64},
	{"power.arff", "learn power.arff --target watts --folds 2", plainText, 64},
	{"past/state.json", "-C past plan --snapshot state.json", plainText, 1024},
	{"past/state.json", "-C past state import --force state.json", plainText, 1024},
	{"past/saved.plan", "-C past show saved.plan", plainText, 256},
	{"past/prices.csv", reportPast, rowsOfNumbers, 64},
	{"past/co2.csv", reportPast, rowsOfNumbers, 64},
	{"inventory.csv", "import csv inventory.csv", rowsOfNumbers, 16},
	{"slurm/slurm.conf", "import slurm slurm/slurm.conf", plainText, 16},
	{"slurm/topology.conf", "import slurm slurm/slurm.conf", plainText, 16},
	{"clusternap/nodes.conf", "import clusternap clusternap", plainText, 16},
	{"jobs/jobs.swf", replayJobs + "jobs.swf", plainText, 256},
	{"jobs/sacct.txt", replayJobs + "sacct.txt", plainText, 256},
	{"jobs/thesis.txt", replayJobs + "thesis.txt", plainText, 256},
	{"jobs/jobs.csv", replayJobs + "jobs.csv", rowsOfNumbers, 256},
	{"web/requests.csv", "-C web simulate --csv", rowsOfNumbers, 256},
	{"vms/use.csv", "-C vms simulate --csv", rowsOfNumbers, 256},
}

func siteOfInputFiles(t *testing.T) *site {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/script/input_files.txtar")
	must(t, err)
	dir := t.TempDir()
	must(t, txtar.Write(archive, dir))
	s := siteFrom(t, dir)
	s.env = append(s.env, "TZ=UTC")
	return s
}

var decimalPoint = regexp.MustCompile(`(;\d+|(?m:^)\d+)\.(\d+(?:;|\n))`)

// savedForms returns a file as it may be saved, by the name of each way.
func savedForms(t *testing.T, text string, l layout) map[string]string {
	t.Helper()
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	must(t, err)
	forms := map[string]string{
		"a byte-order mark and CRLF": "\ufeff" + windows,
		"UTF-16":                     wide,
		"CR":                         strings.ReplaceAll(text, "\n", "\r"),
		"empty lines":                "\n" + strings.ReplaceAll(text, "\n", "\n\n"),
	}
	if l >= rowsOfText {
		forms["semicolons and empty rows"] = strings.NewReplacer(",", ";", "\n", "\n;;\n").Replace(text)
		forms["tabs"] = strings.ReplaceAll(text, ",", "\t")
		forms["bars"] = strings.ReplaceAll(text, ",", "|")
	}
	if l == rowsOfNumbers {
		german := strings.ReplaceAll(text, ",", ";")
		for decimalPoint.MatchString(german) {
			german = decimalPoint.ReplaceAllString(german, "$1,$2")
		}
		forms["decimal commas"] = german
	}
	return forms
}

func TestEveryFileReadsAlikeHoweverItIsSavedAndHasALimit(t *testing.T) {
	t.Parallel()
	for _, c := range inputFiles {
		t.Run(c.file, func(t *testing.T) {
			t.Parallel()
			s := siteOfInputFiles(t)
			if strings.HasPrefix(c.file, "past/") {
				s.run(0, "-C past state import state.json")
				s.run(0, "-C past plan --snapshot state.json --out saved.plan")
			}
			text, err := os.ReadFile(s.path(c.file))
			must(t, err)
			want := s.run(0, c.command).stdout.String()
			for form, saved := range savedForms(t, string(text), c.layout) {
				s.write(c.file, saved)
				if got := s.run(0, c.command).stdout.String(); got != want {
					t.Errorf("with %s:\n%s\nwant:\n%s", form, got, want)
				}
			}
			must(t, os.Truncate(s.path(c.file), c.mebibytes<<20+1))
			refusal := fmt.Sprintf("larger than the limit of %d MiB", c.mebibytes)
			if c.file == "past/state.json" { // An export's journal has no limit, so the file's size says nothing.
				refusal = "more text follows the end of the JSON"
			}
			s.run(1, c.command).wantText(refusal)
		})
	}
}

func TestInputWithNoEndIsRefused(t *testing.T) {
	t.Parallel()
	s := siteOfInputFiles(t)
	s.run(1, "import csv /dev/zero").wantText("larger than the limit of 16 MiB")
	s.run(1, "-C room plan --observed /dev/zero").wantText("larger than the limit of 64 MiB")

	// Gzip files may be joined, which makes a small one of any content.
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, err := w.Write(make([]byte, 1<<20))
	must(t, err)
	must(t, w.Close())
	s.write("jobs/bomb.gz", strings.Repeat(member.String(), 2000))
	s.run(1, replayJobs+"bomb.gz").wantText("its content is larger than the limit of 256 MiB")
}

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	s := siteOfInputFiles(t)
	s.write("rows.csv", "a,b\n"+strings.Repeat("1,2\n", 3_000_000))
	s.write("lines.conf", strings.Repeat("a=1\n", 1_000_000))
	s.write("dense.json", `{"x": [`+strings.Repeat("1,", 11_000_000)+"1]}")
	for _, c := range []struct {
		command, refusal string
		mebibytes        int64
	}{
		{"-C past plan --snapshot /dev/zero", "not valid JSON", 150},
		{"-C past show /dev/zero", "larger than the limit of 256 MiB", 600},
		{"fmt --check /dev/zero", "larger than the limit of 64 MiB", 300},
		{"import csv rows.csv", "past the limit of 2000000 rows", 200},
		{"import slurm lines.conf", "larger than the limit of 128 MiB", 700},
		{"-C site validate --var-file " + s.path("rows.csv"), "Block too large", 200},
		{"-C site validate --var-file " + s.path("dense.json"), "past the limit of 10000000 values", 300},
	} {
		// A child starts with the peak of its parent, and GNU time is a small parent.
		args := append([]string{"--output", s.path("peak"), "--quiet", "--format", "%M", binary}, strings.Fields(c.command)...)
		s.prepareCommand(exec.Command(peer.Program(t, "time"), args...)).launch().wantExit(1).wantText(c.refusal)
		text, err := os.ReadFile(s.path("peak"))
		must(t, err)
		if kibibytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err != nil || kibibytes>>10 > c.mebibytes {
			t.Errorf("%s took %d MiB (%v)", c.command, kibibytes>>10, err)
		}
	}
}

func TestARunsNameIsNoFormula(t *testing.T) {
	t.Parallel()
	s := siteOfInputFiles(t)
	must(t, os.Rename(s.path("jobs/jobs.csv"), s.path("jobs/=1+1")))
	out := s.run(0, "-C jobs simulate --csv --compare file==1+1,jobs.swf").wantText("=1+1").stdout.String()
	if formula := regexp.MustCompile(`(?m)(?:^|,)"?[=+@].*`).FindString(out); formula != "" {
		t.Errorf("a cell starts with %s", formula)
	}
}
