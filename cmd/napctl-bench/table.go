package main

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
)

var columns = []string{
	"Fleet", "Proven", "Gap (worst)", "Time", "HiGHS time", "HiGHS gap", "Ratio", "As good as HiGHS", "Greedy", "Goal", "Met",
}

func (b *benchmark) printCells(cells ...string) {
	fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | "))
}

func (b *benchmark) printColumns(names ...string) {
	b.printCells(names...)
	fmt.Fprintf(b.out, "|%s\n", strings.Repeat("---|", len(names)))
}

func (b *benchmark) printHeading() {
	fmt.Fprintf(b.out, "Seeds %s, from all off, on %d cores (%s/%s). HiGHS has one thread and %s, and runs %d at a time.\n\n",
		strings.ReplaceAll(strings.Trim(fmt.Sprint(b.seeds), "[]"), " ", ", "),
		runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, seconds(b.timeLimit), b.jobs)
	b.printColumns(columns...)
}

func (b *benchmark) printRow(r row, s summary) {
	outOf := func(n int) string { return fmt.Sprintf("%d/%d", n, s.count) }
	highsTime, highsGap := seconds(s.highsTime), percent(s.highsGap)
	if math.IsInf(s.highsGap, 1) {
		highsGap = "no answer"
	}
	if s.killed > 0 {
		highsTime += " (" + outOf(s.killed) + " overran, and were killed)"
	}
	words, met := r.goal.judge(s, b.timeLimit)
	b.printCells(r.title(), outOf(s.proven), percent(s.gap)+" ("+percent(s.worstGap)+")", seconds(s.time),
		highsTime, highsGap, figure(s.ratio), outOf(s.asGood), "+"+percent(s.greedyExcess), words, yesOrNo(met))
}

func (b *benchmark) printSkipped(r row, note string) {
	cells := make([]string, len(columns))
	cells[0], cells[len(cells)-1] = r.title(), note
	b.printCells(cells...)
}

func (b *benchmark) printLegend() {
	fmt.Fprint(b.out, `
Figures are medians. A gap runs from a solver's answer down to its own bound, as a share of the answer. The ratio is HiGHS's
time, capped at its limit, over napctl's. "Greedy" is the excess over the best answer found. A goal's times are judged on the
median, and its proofs, gaps and answers on every instance.

`)
}

func yesOrNo(met bool) string {
	if met {
		return "yes"
	}
	return "no"
}

// figure gives three significant digits and no exponent, so that a small gap
// never shows as none.
func figure(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func percent(share float64) string    { return figure(100*share) + "%" }
func seconds(d time.Duration) string  { return figure(d.Seconds()) + " s" }
func watts(m fleet.Milliwatts) string { return strconv.FormatFloat(m.Watts(), 'f', -1, 64) + " W" }

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
