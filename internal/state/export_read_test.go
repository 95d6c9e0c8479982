package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func sampleText(t *testing.T) string {
	s := open(t, t.TempDir())
	populate(t, s, sample())
	return string(exportText(t, s, ExportOptions{}))
}

func readText(t *testing.T, text string) (*Export, error) { return ReadExport(writeBackup(t, text)) }

func scanError(raw io.Reader, limit int) error {
	_, err := newExportScanner("backup.json", raw, limit).scan(exportVisitor{})
	return err
}

func TestAnExportSurvivesWindows(t *testing.T) {
	text := strings.ReplaceAll(sampleText(t), "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for _, text := range []string{text, "\ufeff" + text, wide} {
		same(t, readWhole(t, writeBackup(t, text)), sample())
	}
}

func TestAnotherKindOfFileIsNamed(t *testing.T) {
	const header = `{"format_version":1,"kind":"napctl-state"`
	for text, want := range map[string]string{
		" \n":                 "the file is empty",
		"SQLite format 3\x00": "this is a database",
		"node \"a\" {}":       "backup.json:1: this is not valid JSON",
		`[1]`:                 "this is not a state export",
		`null`:                "this is not a state export",
		`{"format_version":"1.0","nodes":[{"name":"a"}]}`:                     "this is not a state export",
		`{"format_version":9,"kind":"napctl-plan"}`:                           `this is a "napctl-plan" file`,
		`{"format_version":5,"kind":"napctl-state","new":true}`:               "it has format 5, and this napctl reads up to 4: use a newer napctl",
		`{"format_version":5,"journal":[{"new":true}],"kind":"napctl-state"}`: "it has format 5",
		`{"kind":"napctl-plan","journal":[7]}`:                                `this is a "napctl-plan" file`,
		header + `,"journal":{}}`:                                             `"journal" cannot be a JSON object`,
		`{"kind":"napctl-state"}`:                                             `"format_version" must be`,
		header + `,"nodes":{}}`:                                               "ledger is missing",
		header + `,"ledger":{},"nodes":{}}`:                                   `ledger has no "site"`,
		header + `,"ledger":{"site":"s"}}`:                                    "nodes is missing",
		header + "}\n" + header + "}":                                         "backup.json:2: more text follows",
	} {
		_, err := readText(t, text)
		wantError(t, err, "backup.json", want)
	}
}

func TestAMistakeInAnExportIsPlaced(t *testing.T) {
	text := sampleText(t)
	const otherLease = `"leases": [{"id": 7, "owner": "o", "nodes": ["n"], "until": "2026-01-01T00:00:00Z"}`
	for _, c := range []struct{ old, new, want string }{
		{`"holds"`, `"hold"`, `the field "hold" is unknown`},
		{`"last_lease": 9`, `"last_lease": "9"`, `"last_lease" cannot be a JSON string`},
		{`"last_lease": 9,`, `"last_lease": 9,,`, "this is not valid JSON"},
		{`"pause": {`, `"holds": [], "pause": {`, "ledger.holds is given twice"},
		{`2026-01-02T03:05:05.000000006Z`, `2/1/2026`, `"2/1/2026" is not a time`},
		{`"time":"2026-01-02T03:22:05.000000006Z",`, ``, `journal[1] has no "time"`},
		{`"user":"cron"`, `"usr":"cron"`, `the field "usr" is unknown`},
		{`"user":"cron"`, `"user":7`, `"user" cannot be a JSON number`},
		{`"user":"cron"`, `"user":"cron`, "this is not valid JSON"},
		{`"power":"off"}`, `"power":"up"}`, `"up" is not a power state`},
		{`"power":"off"}`, `"power":"off"}}`, "this is not valid JSON"},
		{`"power":"off"}`, `"power":"off"},]`, "this is not valid JSON"},
		{`"ordered":true},`, `"ordered":true} {},`, "this is not valid JSON"},
		{`"ordered":true},`, `"ordered":true},,`, "this is not valid JSON"},
		{`"ordered":true},`, `"ordered":true}, 7,`, `"journal" cannot be a JSON number`},
		{"]\n}\n", `], "Journal": []}`, "Journal is given twice"},
		{"]\n}\n", `], "extra": 1}`, `the field "extra" is unknown`},
		{`"leases": [`, `"leases": [{},`, `ledger.leases[0] has no "id"`},
		{`"leases": [`, `"leases": [{"id": 1},`, `ledger.leases[0] has no "owner"`},
		{`"leases": [`, `"leases": [{"id": 1, "owner": "o"},`, `ledger.leases[0] has no "nodes"`},
		{`"leases": [`, `"leases": [{"id": 1, "owner": "o", "nodes": ["n"]},`, `ledger.leases[0] has no "until"`},
		{`"leases": [`, otherLease + `, {"id": 7},`, "ledger.leases[1] has the id 7 of an earlier lease"},
		{`"holds": [`, `"holds": [{},`, `ledger.holds[0] has no "nodes"`},
		{`"holds": [`, `"holds": [{"nodes": ["a"]}, {"nodes": ["a"]},`, "ledger.holds[1] holds a, which is held already"},
		{`"holds": [`, `"holds": [{"nodes": ["a[1-2]"]},`, `ledger.holds[0] has "a[1-2]", which is not the name of one node`},
		{`"vms": [`, `"vms": [{"name": "<a>"},`, `ledger.vms[0] has no "name"`},
		{`"vms": [`, `"vms": [{"name": "a"},`, `ledger.vms[0] has no "size"`},
		{`"vms": [`, `"vms": [{"name": "a", "size": {"cores": -1}},`, `ledger.vms[0] has no "size"`},
		{`"vms": [`, `"vms": [{"name": "a", "size": {"cores": 1}, "hosts": "n["},`, `ledger.vms[0] has "hosts" that are no host list`},
		{`"vms": [`, `"vms": [{"name": "b", "size": {"cores": 1}}, {"name": "a"},`, "ledger.vms[1] is not after the one before it"},
		{`"list": [`, `"list": [{},`, `nodes.gpu1.guests.list[0] has no "name"`},
		{`"list": [`, `"list": [{"name": "a"}, {"name": "a"},`, "nodes.gpu1.guests.list[1] is not after the one before it"},
		{`"list": [`, `"list": [{"name": "a", "state": "up"},`, `nodes.gpu1.guests.list[0] has the state "up"`},
		{`"list": [`, `"list": [{"name": "a", "use": {"cores": -1}},`, "nodes.gpu1.guests.list[0] has an amount below zero"},
	} {
		before, after, _ := strings.Cut(text, c.old)
		_, err := readText(t, before+c.new+after)
		wantError(t, err, fmt.Sprintf("backup.json:%d: %s", 1+strings.Count(before, "\n"), c.want))
	}
	_, err := readText(t, strings.Replace(text, `"last_seen": "on"`, `"last_seen": "up"`, 1))
	wantError(t, err, `"up" is not a power state`)
}

func TestEveryTruncationOfAnExportIsRefused(t *testing.T) {
	text := bytes.TrimSpace([]byte(sampleText(t)))
	for length := 1; length < len(text); length++ {
		line := 1 + countLines(bytes.TrimRight(text[:length], "\n"))
		wantError(t, scanError(bytes.NewReader(text[:length]), maxExportPart), fmt.Sprintf("backup.json:%d: the file is cut short", line))
	}
}

func TestTheJournalMayComeFirstAndInAnySpelling(t *testing.T) {
	var fields map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(sampleText(t)), &fields))
	sorted, err := json.MarshalIndent(fields, "", "\t")
	must(t, err)
	for _, key := range []string{`"journal":`, "\"Journal\"\n :", `"\u006aournal":`} {
		same(t, readWhole(t, writeBackup(t, strings.Replace(string(sorted), `"journal":`, key, 1))), sample())
	}
}

func TestAnExportIsReadFromAPipe(t *testing.T) {
	text := sampleText(t)
	readPiped := func() *Export {
		path := filepath.Join(t.TempDir(), "pipe")
		must(t, syscall.Mkfifo(path, 0o600))
		go func() { _ = os.WriteFile(path, []byte(text), 0o600) }() // The reader notices a failure.
		e, err := ReadExport(path)
		must(t, err)
		return e
	}
	e := readPiped()
	for range 2 {
		same(t, wholeOf(t, e), sample())
	}

	// Only the journal needs a temporary file.
	s := openSQLite(t)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	e = readPiped()
	same(t, e.Snapshot, sample().Snapshot)
	wantError(t, s.Import(t.Context(), e, ImportOptions{}), "Set TMPDIR")
}

// endless repeats one byte, and counts how many were read.
type endless struct {
	filler byte
	read   int
}

func (e *endless) Read(p []byte) (int, error) {
	e.read += copy(p, bytes.Repeat([]byte{e.filler}, len(p)))
	return len(p), nil
}

func TestTextWithNoEndIsRefusedSoon(t *testing.T) {
	const (
		header = `{"format_version":1,"kind":"napctl-state"`
		small  = 1 << 20
	)
	for _, c := range []struct {
		beginning     string
		filler        byte
		limit, within int
		want          string
	}{
		{"", 0, maxExportPart, firstCheck, "backup.json:1: this is not valid JSON"},
		{"SQLite format 3", 0, maxExportPart, firstCheck, "this is a database"},
		{header + "}", 0, maxExportPart, firstCheck, "more text follows"},
		{header + `,"journal":[` + "\n", 0, maxExportPart, firstCheck, "backup.json:2: this is not valid JSON"},
		{`{"other":"`, 'x', maxExportPart, kindWithin, "this is not a state export"},
		{header + `,"notes":{"key":"`, 'x', small, small, "the text outside the journal is larger than the limit of 1 MiB"},
		{header + `,"journal":[{"user":"`, 'x', small, small, "journal[0] is larger than the limit of 1 MiB"},
	} {
		rest := &endless{filler: c.filler}
		wantError(t, scanError(io.MultiReader(strings.NewReader(c.beginning), rest), c.limit), c.want)
		if rest.read > c.within+bufferBytes {
			t.Errorf("%d bytes were read after %q", rest.read, c.beginning)
		}
	}
}
