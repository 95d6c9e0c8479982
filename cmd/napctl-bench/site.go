package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
)

const (
	rackSlots  = 40
	podRacks   = 8
	hallRacks  = 64
	hallSpines = 6
	podServers = 3
)

// siteWriter writes hardware like that of the hpc family as an operator would:
// with host lists, and with addresses worked out from each. The addresses are
// on loopback, and nothing is sent to them.
type siteWriter struct {
	bytes.Buffer
	rng *rand.Rand
	// subnets counts those given out. Each block has a /26 of its own.
	subnets int
}

// hostListSite returns a configuration of about size nodes.
func hostListSite(size int, seed uint64) []byte {
	w := &siteWriter{rng: rand.New(rand.NewPCG(seed, 0))}
	w.WriteString("provider \"ipmi\" {\n  username = \"bench\"\n  password = \"unused\"\n}\n\n")
	racks := max(2, size/(rackSlots+3)+1)
	for first := 0; first < racks; first += hallRacks {
		w.hall(first, min(first+hallRacks, racks))
	}
	return w.Bytes()
}

// hall writes the racks from first up to end, and demands 30% of their nodes:
// by name in one half of the hall, and by count in the other.
func (w *siteWriter) hall(first, end int) {
	hall := first / hallRacks
	w.block(fmt.Sprintf("spine%d-[0-%d]", hall, hallSpines-1), fmt.Sprintf("%d + 20 * each.index", w.around(850, 30)), "")
	for pod := first; pod < end; pod += podRacks {
		w.pod(hall, pod, min(pod+podRacks, end))
	}
	const wanted = rackSlots * 3 / 10
	middle := (first + end) / 2
	if middle > first {
		fmt.Fprintf(w, "demand \"reserved%d\" { needs = \"c[%d-%d]-[0-%d]\" }\n", hall, first, middle-1, wanted-1)
	}
	fmt.Fprintf(w, "demand \"queue%d\" { needs = at_least(%d, \"c[%d-%d]-[0-%d]\") }\n\n", hall, wanted*(end-middle), middle, end-1, rackSlots-1)
}

func (w *siteWriter) pod(hall, first, end int) {
	pod, racks := first/podRacks, end-first
	w.block(fmt.Sprintf("raid%d-[0-%d]", pod, podServers-1), fmt.Sprintf("%d + 50 * each.index", w.around(650, 40)), "")
	w.block(fmt.Sprintf("fs%d-[0-%d]", pod, podServers-1), fmt.Sprint(w.around(400, 30)),
		fmt.Sprintf(`["raid%d-${each.number}", "leaf${%d + (%d + 3 * each.number) %% %d}"]`, pod, first, w.rng.IntN(racks), racks))
	for rack := first; rack < end; rack++ {
		spines, servers, next := w.rng.Perm(hallSpines), w.rng.Perm(podServers), first+(rack-first+1)%racks
		w.block(fmt.Sprint("pdu", rack), fmt.Sprint(w.around(120, 10)), "")
		w.block(fmt.Sprint("leaf", rack), fmt.Sprint(w.around(300, 30)),
			fmt.Sprintf(`["pdu%d", any_of("spine%d-[%d,%d,%d]")]`, rack, hall, spines[0], spines[1], spines[2]))
		w.block(fmt.Sprintf("c%d-[0-%d]", rack, rackSlots-1), "350",
			fmt.Sprintf(`["pdu%d", any_of("leaf[%d,%d]"), any_of("fs%d-[%d,%d]")]`, rack, rack, next, pod, servers[0], servers[1]))
	}
}

func (w *siteWriter) block(hosts, watts, needs string) {
	fmt.Fprintf(w, "node %q {\n  watts = %s\n", hosts, watts)
	if needs != "" {
		fmt.Fprintf(w, "  run_needs = %s\n", needs)
	}
	n := w.subnets
	w.subnets++
	fmt.Fprintf(w, "  power \"ipmi\" { address = cidrhost(\"127.%d.%d.%d/26\", 1 + each.index) }\n}\n\n", 1+n/1024, n/4%256, n%4*64)
}

func (w *siteWriter) around(nominal, percent int) int {
	spread := nominal * percent / 100
	return nominal - spread + w.rng.IntN(2*spread+1)
}
