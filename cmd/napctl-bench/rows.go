package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/fleetgen"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	setCover   = "setcover"
	processRow = "process"
)

type row struct {
	family string
	size   int
	goal   goal
}

var solverRows = []row{
	{"hpc", 10_000, goal{proven: true, ratio: 10}},
	{"capacity", 1000, goal{proven: true, ratio: 20}},
	{"services", 1000, goal{proven: true, ratio: 20}},
	{"replicas", 1000, goal{proven: true, ratio: 10}},
	{"capacity", 10_000, goal{gap: 0.0025, ratio: 10}},
	{"services", 10_000, goal{gap: 0.0025, ratio: 10}},
	{"replicas", 10_000, goal{asGoodIn: 20}},
	{"hpc", 100_000, goal{proven: true, asGoodIn: 20}},
	{"capacity", 100_000, goal{asGoodIn: 20}},
	{"services", 100_000, goal{asGoodIn: 20}},
	{"replicas", 100_000, goal{asGoodIn: 20}},
	{setCover, 0, goal{proven: true, knownOptimum: true}},
}

func (r row) name() string {
	if r.family == setCover {
		return setCover
	}
	return fmt.Sprint(r.family, "-", r.size)
}

func (r row) title() string {
	if r.family == setCover {
		return "OR-Library set cover"
	}
	return r.family + " " + thousands(r.size)
}

func rowNames() []string { return append(collect.Map(solverRows, row.name), processRow) }

// chooseRows takes whole names, and the families and sizes that they are made of.
func chooseRows(list string) ([]string, error) {
	if list == "" {
		return rowNames(), nil
	}
	var chosen []string
	for item := range strings.SplitSeq(list, ",") {
		matches := slices.DeleteFunc(rowNames(), func(name string) bool {
			return item != name && !slices.Contains(strings.Split(name, "-"), item)
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("-rows: there is no row %q; choose from %s", item, strings.Join(rowNames(), ", "))
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

// goal is what a row aims for. A zero field asks for nothing.
type goal struct {
	proven, knownOptimum bool
	// gap is the largest allowed in any instance.
	gap float64
	// ratio is the least median of HiGHS's time over napctl's.
	ratio float64
	// asGoodIn asks for answers as good as HiGHS's, in its time limit divided by this.
	asGoodIn time.Duration
}

// judge describes the goal, and says whether it is met.
func (g goal) judge(s summary, limit time.Duration) (words string, met bool) {
	var clauses []string
	met = true
	require := func(holds bool, clause string) { clauses, met = append(clauses, clause), met && holds }
	if g.knownOptimum {
		require(s.atKnownOptimum == s.count, "the known optimum")
	}
	if g.proven {
		require(s.proven == s.count, "proven")
	}
	if g.gap > 0 {
		require(s.worstGap <= g.gap, "gap at most "+percent(g.gap))
	}
	if g.ratio > 0 {
		require(s.ratio >= g.ratio, fmt.Sprintf("%g times as fast", g.ratio))
	}
	if g.asGoodIn > 0 {
		allowed := limit / g.asGoodIn
		require(s.asGood == s.count && s.time <= allowed, "as good as HiGHS, in "+seconds(allowed))
	}
	return strings.Join(clauses, ", "), met
}

func (b *benchmark) trialsOf(r row) ([]*trial, error) {
	if r.family == setCover {
		return setCoverTrials(b.data)
	}
	return collect.Map(b.seeds, func(seed uint64) *trial {
		return &trial{
			name:     fmt.Sprintf("%s seed %d", r.name(), seed),
			instance: func() (*fleetgen.Instance, error) { return fleetgen.Generate(r.family, r.size, seed) },
		}
	}), nil
}

// listedOptimum matches an instance's name and its optimum in the data's README.
var listedOptimum = regexp.MustCompile(`\b(scp\w+) (\d{1,12})\b`)

func setCoverTrials(data string) ([]*trial, error) {
	readme, err := os.ReadFile(filepath.Join(data, "README.md"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	optima := map[string]fleet.Milliwatts{}
	for _, match := range listedOptimum.FindAllStringSubmatch(string(readme), -1) {
		watts, _ := strconv.ParseInt(match[2], 10, 64)
		optima[match[1]] = fleet.Milliwatts(watts * 1000)
	}
	dir := filepath.Join(data, setCover)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var trials []*trial
	for _, entry := range entries {
		name, isInstance := strings.CutSuffix(entry.Name(), ".txt")
		if !isInstance {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		trials = append(trials, &trial{
			name: name, optimum: optima[name],
			instance: func() (*fleetgen.Instance, error) { return fleetgen.SetCover(text) },
		})
	}
	if len(trials) == 0 {
		return nil, fmt.Errorf("%s has no *.txt file", dir)
	}
	return trials, nil
}
