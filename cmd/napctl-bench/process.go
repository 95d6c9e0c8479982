package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	megabyte     = 1_000_000
	goalBytes    = 500 * megabyte
	goalSlowdown = 15
)

// compareSizes measures the whole plan command on a small and a large site,
// which are made from the first seed.
func (b *benchmark) compareSizes(ctx context.Context, small, large int) error {
	dir, err := os.MkdirTemp("", "napctl-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := b.napctl
	if program == "" {
		program = filepath.Join(dir, "napctl")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/napctl/napctl/cmd/napctl").CombinedOutput(); err != nil {
			return fmt.Errorf("building napctl, which -napctl avoids: %w\n%s", err, output)
		}
	}

	b.printColumns("`plan --observed`, with host lists", thousands(small)+" nodes", thousands(large)+" nodes", "Ratio", "Peak memory", "Goal", "Met")
	for _, format := range []string{"text", "JSON"} {
		var used [2]usage
		for i, size := range []int{small, large} {
			if used[i], err = b.measurePlan(ctx, program, dir, size, format); err != nil {
				return fmt.Errorf("%s-%d in %s: %w", processRow, size, format, err)
			}
			b.progress.Printf("%s-%d in %s: %s, %d MB", processRow, size, format, seconds(used[i].time), used[i].peakBytes/megabyte)
		}
		ratio, peak := used[1].time.Seconds()/used[0].time.Seconds(), used[1].peakBytes
		b.printCells(format, seconds(used[0].time), seconds(used[1].time), figure(ratio), fmt.Sprintf("%d MB", peak/megabyte),
			fmt.Sprintf("under %d MB, ratio at most %d", goalBytes/megabyte, goalSlowdown), yesOrNo(peak < goalBytes && ratio <= goalSlowdown))
	}
	return nil
}

// measurePlan returns the typical time and the highest peak of a plan from all off.
func (b *benchmark) measurePlan(ctx context.Context, program, dir string, size int, format string) (usage, error) {
	observed := filepath.Join(dir, "off.json")
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "main.hcl"), hostListSite(size, b.seeds[0]), 0o600),
		os.WriteFile(observed, []byte("{}"), 0o600))
	if err != nil {
		return usage{}, err
	}
	command := []string{program, "-C", dir, "plan", "--observed", observed}
	if format == "JSON" {
		command = append(command, "--json")
	}
	var typical usage
	typical.time, err = typicalTime(ctx, func() (time.Duration, error) {
		used, err := measure(ctx, command)
		typical.peakBytes = max(typical.peakBytes, used.peakBytes)
		return used.time, err
	})
	return typical, err
}
