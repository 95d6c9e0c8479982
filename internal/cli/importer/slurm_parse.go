package importer

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/textfile"
)

// record is a line of Slurm's. Its first key says what it is about.
type record struct {
	at Place
	// keys are as written, and values is keyed in lower case.
	keys   []string
	values map[string]string
}

// recordBytes is what a line counts for towards maxExpanded. Its map takes more than that, however short its text is.
const recordBytes = 256

var (
	include = regexp.MustCompile(`(?i)^include\s+"?([^"=]+)"?$`)
	pair    = regexp.MustCompile(`^\s*([\w.]+)\s*[-+*/]?=(?:\s*"([^"]*)"|\s+[\w.]+=|\s*(\S*))`)
)

func (r record) kind() string { return strings.ToLower(r.keys[0]) }

func (r record) name() string { return r.values[r.kind()] }

// others returns the keys that are not among those used.
func (r record) others(used ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(r.keys[1:]), func(key string) bool { return slices.Contains(used, slurmKey(key)) }), ", ")
}

func slurmKey(key string) string {
	key = strings.ToLower(key)
	if key == "features" {
		return "feature"
	}
	return key
}

// records reads a file and those it includes. within holds the files that include it.
func (s *slurm) records(path string, within []os.FileInfo) (records []record, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(within, func(outer os.FileInfo) bool { return os.SameFile(info, outer) }) {
		return nil, Faults{{Place{File: path}, "the file includes itself"}}
	}
	lines, err := s.readLines(path)
	for _, l := range lines {
		s.countBytes(l.at, recordBytes)
		if len(s.faults) == maxFaults || s.isOverLimit() {
			break // Each further Include could cost a whole file's reading.
		}
		l.text = strings.ReplaceAll(l.text, "\n", "")
		if named := include.FindStringSubmatch(l.text); named != nil {
			inner := textfile.InDir(filepath.Dir(path), strings.ReplaceAll(named[1], "%c", s.cluster))
			included, err := s.records(inner, append(within, info))
			if err != nil {
				s.reject(l.at, "cannot follow this Include: %v", err)
			}
			records = append(records, included...)
		} else if r, ok := s.record(l); ok {
			if name := r.values["clustername"]; name != "" {
				s.cluster = strings.ToLower(name)
			}
			records = append(records, r)
		}
	}
	return records, err
}

func (s *slurm) record(l line) (record, bool) {
	r := record{at: l.at, values: map[string]string{}}
	for rest := l.text; rest != ""; {
		found := pair.FindStringSubmatch(rest)
		if found == nil {
			s.reject(l.at, "this line is not made of Key=Value: correct it, and put a value that has spaces in double quotes")
			return r, false
		}
		r.keys, r.values[slurmKey(found[1])] = append(r.keys, found[1]), found[2]+found[3]
		if found[2]+found[3] == "" && strings.Count(found[0], "=") == 2 {
			// The value is empty, and what follows is the next key.
			_, rest, _ = strings.Cut(rest, "=")
		} else {
			rest = rest[len(found[0]):]
		}
	}
	return r, true
}
