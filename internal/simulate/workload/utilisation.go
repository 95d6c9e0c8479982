package workload

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

const percent = FullUse / 100

var (
	vmNames = []string{"vm", "vmname", "name"}
	// offsetName is a column's name that is a time from the start, such as t300 or 5min.
	offsetName = regexp.MustCompile(`^[\pL_ ]*(\d{1,12})[\pL ()]*$`)
)

// ReadUtilisation reads a row of percentages for each VM, which may be gzipped. Its errors are as those of ReadJobs.
func ReadUtilisation(path string, interval time.Duration) (*Utilisation, error) {
	text, err := textfile.ReadUnzipped(path, maxBytes)
	if err != nil {
		return nil, err
	}
	return parseUtilisation(path, string(text), interval)
}

func parseUtilisation(path, text string, interval time.Duration) (*Utilisation, error) {
	stream := table.Find(text, utilisationScore)
	if stream == nil {
		return nil, fmt.Errorf("%s: the file has no header: it needs one with a column vm and a column for each sample, such as vm,t0,t300", path)
	}
	s := newSheet(path, text, time.UTC, stream)
	name, u := s.named(vmNames...), &Utilisation{}
	samples, err := u.sampleColumns(s, name, interval)
	if err != nil {
		return nil, err
	}
	lines, highest := map[string]int{}, uint16(0)
	err = s.each(func(r *record) {
		row := VMUse{Name: strings.Clone(r.text(name)), Samples: make([]uint16, len(samples))}
		if row.Name == "" {
			r.fail(name, "needs a name")
		} else if line, isRepeated := lines[row.Name]; isRepeated {
			r.fail(name, "is also on line %d: remove one", line)
		}
		for i, c := range samples {
			row.Samples[i] = r.use(c)
		}
		lines[row.Name], highest = r.line, max(highest, slices.Max(row.Samples))
		u.VMs = append(u.VMs, row)
		if len(u.VMs)*len(samples) > MaxSamples {
			r.err = limitError{fmt.Errorf("the file has more samples than the limit of %d: replay fewer VMs, or a shorter period", MaxSamples)}
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(u.VMs) == 0:
		return nil, fmt.Errorf("%s: the file has no VM to replay", path)
	case highest > 0 && highest <= percent:
		u.warn("No sample of %s is above 1%%. If they are shares, multiply them by 100.", path)
	}
	return u, nil
}

func utilisationScore(cells []string, separator rune) int {
	samples := len(slices.DeleteFunc(slices.Clone(cells), lacksDigit))
	hasName := slices.ContainsFunc(cells, func(cell string) bool { return slices.Contains(vmNames, columnName(cell)) })
	// A title is words between blanks too.
	if !hasName || separator == table.Blanks && samples < len(cells)-1 {
		return 0
	}
	return samples
}

func lacksDigit(cell string) bool { return !strings.ContainsAny(cell, "0123456789") }

// sampleColumns leaves out a column such as "mean", which would otherwise be read as a sample.
func (u *Utilisation) sampleColumns(s *sheet, name column, interval time.Duration) (samples []column, err error) {
	var others []string
	for i, cell := range s.First.Cells {
		if !lacksDigit(cell) {
			samples = append(samples, column{i + 1, "column " + quote(cell) + ":"})
		} else if cell != "" && i+1 != name.number {
			others = append(others, cell)
		}
	}
	if len(others) > 0 {
		u.warn("Columns of %s that no time or number names are left out: %d, such as %s.", s.path, len(others), quote(others[0]))
	}
	if float64(len(samples))*interval.Hours() > MaxLength.Hours() {
		return nil, s.errorAt(s.First.Line, "the samples last longer than the limit of %d days: give a shorter interval", MaxLength/day)
	}
	return samples, cmp.Or(s.checkDistinct(vmNames), u.checkOffsets(s, samples, interval))
}

func (u *Utilisation) warn(format string, args ...any) {
	u.Warnings = append(u.Warnings, fmt.Sprintf(format, args...))
}

// checkOffsets checks that the header's times are evenly spaced. It cannot take the interval from them, since their unit is
// unknown.
func (u *Utilisation) checkOffsets(s *sheet, samples []column, interval time.Duration) error {
	offsets := make([]int, len(samples))
	for i, c := range samples {
		match := offsetName.FindStringSubmatch(s.First.Cells[c.number-1])
		if match == nil || len(samples) == 1 {
			return nil
		}
		offsets[i], _ = strconv.Atoi(match[1]) // It is a few digits.
	}
	step := offsets[1] - offsets[0]
	for i, c := range samples[1:] {
		if step <= 0 || offsets[i+1]-offsets[i] != step {
			return s.errorAt(s.First.Line, "column %d, %s, is out of step: the samples must be in order, and evenly spaced", c.number, quote(s.First.Cells[c.number-1]))
		}
	}
	if !slices.Contains([]float64{1, interval.Seconds(), interval.Minutes(), interval.Hours()}, float64(step)) {
		u.warn("The columns of %s are numbered %d apart, and are replayed %g s apart. If that is wrong, set interval.", s.path, step, interval.Seconds())
	}
	return nil
}

// use reads a percentage.
func (r *record) use(c column) uint16 {
	value := r.parse(c, strings.TrimSpace(strings.TrimSuffix(r.text(c), "%")))
	if value < 0 || value > 100 {
		r.fail(c, "must be from 0 to 100, in percent of the VM's cores")
		return 0
	}
	return uint16(math.Round(value * percent))
}
