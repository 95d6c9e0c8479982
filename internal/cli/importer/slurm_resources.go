package importer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// This file works out a node's resources as slurmctld does, in _parse_nodename of its read_config.c.

var (
	// gresBinding is the "(S:0-1)" that scontrol prints after a count.
	gresBinding = regexp.MustCompile(`\([^)]*\)`)
	gresCount   = regexp.MustCompile(`(?i)^(\d{1,6})(k|kib|kb)?$`)
	gresFactors = map[string]int{"": 1, "k": 1024, "kib": 1024, "kb": 1000}
)

func (s *slurm) capacityOf(r record) expr {
	amount := func(name string, n float64) expr { return code(name + " = " + strconv.FormatFloat(n, 'f', -1, 64)) }
	// Jobs ask for Slurm's CPUs, so those are the cores, even where they are threads.
	amounts := []expr{amount("cores", float64(s.cpusOf(r)))}
	if megabytes := s.megabytesOf(r); megabytes > 0 {
		amounts = append(amounts, amount("memory_gb", float64(megabytes*1000/1024)/1000))
	}
	if gpus := s.gpusOf(r); gpus > 0 {
		amounts = append(amounts, amount("gpus", float64(gpus)))
	}
	return joined("{ ", ", ", " }", amounts)
}

// wholeNumber reads a number as C's strtoul does, so that 010 is eight.
func (s *slurm) wholeNumber(at Place, key, text string, bits int) uint64 {
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 0, bits)
	if err != nil || strings.ContainsAny(text, "_oO") || strings.HasPrefix(strings.ToLower(text), "0b") {
		s.reject(at, "%s must be a whole number up to %d: correct it here, or in the DEFAULT line above", key, uint64(1)<<bits-1)
	}
	return n
}

func (s *slurm) cpusOf(r record) uint64 {
	// count is 0 only for a key that is not given. Slurm takes a value of 0 as 1.
	count := func(key string) uint64 {
		if r.values[key] == "" {
			return 0
		}
		return max(s.wholeNumber(r.at, key, r.values[key], 16), 1)
	}
	boards, cores, threads := max(count("boards"), 1), max(count("corespersocket"), 1), max(count("threadspercore"), 1)
	// CPUs wins over Procs, and SocketsPerBoard over Sockets, even from a DEFAULT line.
	cpus := cmp.Or(count("cpus"), count("procs"))
	sockets := cmp.Or(boards*count("socketsperboard"), count("sockets"))
	if sockets == 0 && cpus%(cores*threads) == 0 {
		sockets = cpus / (cores * threads)
	}
	sockets = cmp.Or(sockets, boards)
	all := sockets * cores * threads
	if cpus == sockets || cpus == sockets*cores {
		return cpus
	}
	if cpus != 0 && cpus != all {
		s.note(r.at, "", "cores is %d, as in Slurm, since %d CPUs are not the number of sockets, of cores or of threads", all, cpus)
	}
	return all
}

func (s *slurm) megabytesOf(r record) uint64 {
	text := r.values["realmemory"]
	if text == "" {
		return 0
	}
	if thousands, isScaled := strings.CutSuffix(strings.ToLower(text), "k"); isScaled {
		return 1024 * s.wholeNumber(r.at, "realmemory", thousands, 30)
	}
	return s.wholeNumber(r.at, "realmemory", text, 40)
}

// gpusOf adds up entries such as gpu, gpu:2, gpu:a100 and gpu:a100:2.
func (s *slurm) gpusOf(r record) (gpus int) {
	for _, resource := range commaSeparated(gresBinding.ReplaceAllString(r.values["gres"], "")) {
		parts := strings.Split(resource, ":")
		if parts[0] != "gpu" {
			s.note(r.at, "", "the Gres %s is not carried over: add it to capacity if a need should count it", parts[0])
		} else if count := gresCount.FindStringSubmatch(parts[len(parts)-1]); count != nil {
			n, _ := strconv.Atoi(count[1])
			gpus += n * gresFactors[strings.ToLower(count[2])]
		} else {
			gpus++
		}
	}
	return gpus
}
