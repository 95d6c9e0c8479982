// Command napctl-bench compares the planner with HiGHS and with a greedy algorithm that counts nodes, and prints the results
// as Markdown. Progress goes to standard error. Run it from within the module:
//
//	go run ./cmd/napctl-bench -rows hpc-10000,services-1000
//
// A goal that is missed only shows in the table. An answer or a bound that is
// wrong ends the run with status 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type benchmark struct {
	seeds     []uint64
	rows      []string
	timeLimit time.Duration
	jobs      int
	// highs and napctl are programs. With no napctl, one is built.
	highs, napctl string
	// data is the directory of public data, if any.
	data string

	out      io.Writer
	progress *log.Logger
}

func main() {
	serveAsMeter()
	b, err := parseFlags(os.Args[1:], os.Stdout, os.Stderr)
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		// The planner cannot be interrupted, so a second signal must end the process.
		context.AfterFunc(ctx, stop)
		err = b.run(ctx)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "napctl-bench:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string, stdout, stderr io.Writer) (*benchmark, error) {
	b := &benchmark{data: os.Getenv("NAPCTL_DATA"), out: stdout, progress: log.New(stderr, "", 0)}
	flags := flag.NewFlagSet("napctl-bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	seeds := flags.String("seeds", "101-105", "the seeds, as a `list` of numbers and ranges")
	rows := flags.String("rows", "", "a `list` of rows, families or sizes (default all). The rows are "+strings.Join(rowNames(), ", "))
	flags.DurationVar(&b.timeLimit, "time-limit", time.Minute, "HiGHS's limit for each instance")
	flags.IntVar(&b.jobs, "jobs", 1, "how many HiGHS processes may run side by side; napctl always runs alone")
	flags.StringVar(&b.highs, "highs", "highs", "the HiGHS `program`")
	flags.StringVar(&b.napctl, "napctl", "", "the napctl `program` for the row "+processRow+" (default: build one)")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: choose rows with -rows", flags.Arg(0))
	case b.jobs < 1:
		return nil, errors.New("-jobs must be at least 1")
	case b.timeLimit <= 0:
		return nil, errors.New("-time-limit must be longer than zero")
	}
	var err error
	if b.seeds, err = parseSeeds(*seeds); err != nil {
		return nil, err
	}
	b.rows, err = chooseRows(*rows)
	return b, err
}

func parseSeeds(list string) ([]uint64, error) {
	const longestRange = 1000
	var seeds []uint64
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 63)
		last, errLast := strconv.ParseUint(to, 10, 63)
		if errFirst != nil || errLast != nil || last < first || last-first >= longestRange {
			return nil, fmt.Errorf("-seeds: %q is not a number, or a rising range of up to %d such as 101-105", item, longestRange)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	slices.Sort(seeds)
	return slices.Compact(seeds), nil
}

func (b *benchmark) run(ctx context.Context) error {
	if !slices.Equal(b.rows, []string{processRow}) {
		if _, err := exec.LookPath(b.highs); err != nil {
			return fmt.Errorf("%w; install highs from conda-forge, or name it with -highs", err)
		}
		if err := b.compareSolvers(ctx); err != nil {
			return err
		}
	}
	if slices.Contains(b.rows, processRow) {
		return b.compareSizes(ctx, 10_000, 100_000)
	}
	return nil
}

func (b *benchmark) compareSolvers(ctx context.Context) error {
	b.printHeading()
	for _, r := range solverRows {
		if !slices.Contains(b.rows, r.name()) {
			continue
		}
		if r.family == setCover && b.data == "" {
			b.printSkipped(r, "skipped: NAPCTL_DATA is not set")
			continue
		}
		trials, err := b.trialsOf(r)
		if err != nil {
			return err
		}
		if err := b.runTrials(ctx, trials); err != nil {
			return err
		}
		b.printRow(r, summarise(trials, b.timeLimit))
	}
	b.printLegend()
	return nil
}
