package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// Settings has the values of slurm.conf that the controller is using, by their names. It is nil if they are not known.
type Settings map[string]string

// Settings asks the controller. It returns nil, and no error, for a block that does not use scontrol.
func (c *Client) Settings(ctx context.Context) (Settings, error) {
	if !c.hasScontrol() {
		return nil, nil
	}
	settings, err := scheduler.Read(ctx, c.programs, c.programs.Command("scontrol", "show", "config"), func(output io.Reader) (Settings, error) {
		text, err := io.ReadAll(output)
		settings := Settings{}
		for line := range strings.Lines(string(text)) {
			name, value, _ := strings.Cut(line, "=")
			settings[strings.TrimSpace(name)] = given(value)
		}
		if settings["SelectType"] == "" {
			return nil, errors.New("its output has no SelectType")
		}
		return settings, err
	})
	if err != nil {
		return nil, err
	}
	return settings, nil
}

func (s Settings) selects(word string) bool {
	return strings.Contains(strings.ToUpper(s["SelectTypeParameters"]), word)
}

func (s Settings) givesWholeNodes() bool { return s["SelectType"] == "select/linear" }
func (s Settings) givesWholeCores() bool { return !s.selects("CR_CPU") }
func (s Settings) countsMemory() bool    { return s == nil || s.selects("MEMORY") }

// Seconds reads a setting such as "60 sec". It is zero for "INFINITE".
func (s Settings) Seconds(name string) time.Duration {
	return time.Duration(numberIn(strings.TrimSuffix(s[name], " sec"))) * time.Second
}

// cycle allows for one pass of the main scheduler and one of backfill, which alone starts heterogeneous jobs.
func (s Settings) cycle() time.Duration {
	interval := func(name string, usual number) time.Duration {
		return time.Duration(cmp.Or(numberIn(total(s["SchedulerParameters"], name)), usual)) * time.Second
	}
	// A node that has been resumed takes a moment to answer.
	const least = 20 * time.Second
	return max(interval("sched_interval", 60)+interval("bf_interval", 30), least)
}

// HidesJobs reports whether users see only their own jobs.
func (s Settings) HidesJobs() bool { return list(s["PrivateData"]).has("jobs") }

// checkJobsVisible refuses a user from whom Slurm hides the jobs of others, since squeue itself gives no sign of that.
func (c *Client) checkJobsVisible(ctx context.Context, settings Settings) error {
	uid := os.Getuid()
	if !settings.HidesJobs() || uid == 0 || strings.HasSuffix(settings["SlurmUser"], fmt.Sprintf("(%d)", uid)) {
		return nil
	}
	users, err := scheduler.Read(ctx, c.programs, c.programs.Command("scontrol", "--oneliner", "show", "assoc_mgr", "flags=users"), func(output io.Reader) ([]map[string]string, error) {
		return scanRecords(output, "UserName")
	})
	if err != nil || slices.ContainsFunc(users, func(user map[string]string) bool {
		return strings.HasSuffix(user["UserName"], fmt.Sprintf("(%d)", uid)) && slices.Contains([]string{"Operator", "Administrator"}, user["AdminLevel"])
	}) {
		return err
	}
	return errors.New("PrivateData in slurm.conf hides other users' jobs from this user. Run napctl as root, as SlurmUser, or as an operator of Slurm's")
}

// Partition has a partition's values by their names, and its nodes.
type Partition struct {
	Settings
	Hosts []string
}

// Partitions lists them.
func (c *Client) Partitions(ctx context.Context) ([]Partition, error) {
	return scheduler.Read(ctx, c.programs, c.programs.Command("scontrol", "--all", "--oneliner", "show", "partitions"), func(output io.Reader) (partitions []Partition, err error) {
		records, err := scanRecords(output, "PartitionName")
		for i := 0; err == nil && i < len(records); i++ {
			partitions = append(partitions, Partition{Settings: records[i]})
			partitions[i].Hosts, err = expand(records[i]["Nodes"])
		}
		return partitions, err
	})
}
