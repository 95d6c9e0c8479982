package state

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func sampleText(t *testing.T) string {
	s := open(t, t.TempDir())
	populate(t, s, sample())
	return string(exportText(t, s, ExportOptions{}))
}

func readText(t *testing.T, text string) (*Export, error) {
	path := filepath.Join(t.TempDir(), "backup.json")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadExport(path)
}

func TestAnExportSurvivesWindows(t *testing.T) {
	text := strings.ReplaceAll(sampleText(t), "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for _, text := range []string{text, "\ufeff" + text, wide} {
		got, err := readText(t, text)
		must(t, err)
		same(t, got, sample())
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
		`{"format_version":"1.0","nodes":[{"name":"a"}]}`:       "this is not a state export",
		`{"format_version":9,"kind":"napctl-plan"}`:             `this is a "napctl-plan" file`,
		`{"format_version":3,"kind":"napctl-state","new":true}`: "it has format 3, and this napctl reads up to 2: use a newer napctl",
		`{"kind":"napctl-state"}`:                               `"format_version" must be`,
		header + `,"nodes":{}}`:                                 "ledger is missing",
		header + `,"ledger":{},"nodes":{}}`:                     `ledger has no "site"`,
		header + `,"ledger":{"site":"s"}}`:                      "nodes is missing",
		header + "}\n" + header + "}":                           "backup.json:2: more text follows",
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
		_, err := parseExport(text[:length])
		wantError(t, err, "cut short")
	}
}
