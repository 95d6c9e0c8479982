package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/napctl/napctl/fleet"
)

// ErrNotEmpty is Import's refusal to overwrite a state that is in use.
var ErrNotEmpty = errors.New("it is in use: it has been applied, or has leases, holds, a pause or adopted nodes")

// ImportOptions says what an import may overwrite.
type ImportOptions struct {
	Replace bool
}

// Import replaces the whole state with e, or changes nothing. Unless Replace is set, it refuses a state that is in use
// with ErrNotEmpty. The caller should hold the run lock. Other writers wait until the whole journal is stored.
//
// An import ends an emergency, and saved plans that were applied stay used. If e is of the same site, lease IDs stay
// taken, and the journal and the chunks stay unless e has a journal.
func (s *Store) Import(ctx context.Context, e *Export, options ImportOptions) error {
	if fault := e.validate(); fault != nil {
		return fmt.Errorf("the export is not valid: %w", fault)
	}
	// A fault in the export is no failure of the store.
	var invalid error
	checked := *e
	if e.Journal != nil {
		checked.Journal = checkedList(e.Journal, checkEntry, &invalid)
	}
	if e.Chunks != nil {
		checked.Chunks = checkedList(e.Chunks, checkChunk, &invalid)
	}
	err := s.backend.restore(ctx, &checked, options.Replace)
	return cmp.Or(invalid, s.explain(err))
}

// checkedList ends at the first item that cannot be read or stored, and leaves the cause in invalid.
func checkedList[T any](list iter.Seq2[T, error], check func(int, T) error, invalid *error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		index := 0
		for item, err := range list {
			if fault := check(index, item); err == nil && fault != nil {
				err = fmt.Errorf("the export is not valid: %w", fault)
			}
			*invalid = err
			if !yield(item, err) || err != nil {
				return
			}
			index++
		}
	}
}

func (e *Export) replacesJournal(old *Ledger) bool {
	return e.Journal != nil || e.Ledger.Site != old.Site
}

func (s Snapshot) inUse() bool {
	for _, record := range s.Nodes {
		if record.Adopted {
			return true
		}
	}
	return s.Ledger.Applied || len(s.Ledger.Leases) > 0 || len(s.Ledger.Holds) > 0 || s.Ledger.Pause != nil
}

func restoredLedger(ledger Ledger, old *Ledger) *Ledger {
	ledger.Emergency, ledger.GiveWay = nil, time.Time{}
	// The commands of earlier runs must stay fenced off, and their claims must still count.
	ledger.Epoch = max(ledger.Epoch, old.Epoch)
	for _, claim := range old.Claims {
		if !slices.ContainsFunc(ledger.Claims, claim.equals) {
			ledger.Claims = append(slices.Clip(ledger.Claims), claim)
		}
	}
	for _, lease := range ledger.Leases {
		ledger.LastLease = max(ledger.LastLease, lease.ID)
	}
	if ledger.Site == old.Site {
		ledger.LastLease = max(ledger.LastLease, old.LastLease)
	}
	// The used plans of another site are kept too, since a backup of that site may be imported next.
	used := map[string]time.Time{}
	maps.Copy(used, ledger.UsedPlans)
	maps.Copy(used, old.UsedPlans)
	ledger.UsedPlans = used
	return &ledger
}

// exportError is a part of an export that is not valid.
type exportError struct {
	// path is as walkJSON spells it.
	path, message string
}

func (f *exportError) Error() string { return f.path + " " + f.message }

// validate returns the first error in an export, or nil. It does not read the journal.
func (e *Export) validate() *exportError {
	switch {
	case e.Ledger == nil:
		return &exportError{"ledger", "is missing"}
	case e.Ledger.Site == "":
		return &exportError{"ledger", `has no "site"`}
	case e.Nodes == nil:
		return &exportError{"nodes", "is missing"}
	}
	names := slices.Sorted(maps.Keys(e.Nodes))
	first := cmp.Or(validateLeases(e.Ledger.Leases), validateHolds(e.Ledger.Holds), validateNames("nodes", names),
		validateSubmissions(e.Ledger.VMs), validateSteering(e.Ledger.Steering))
	for _, name := range names {
		first = cmp.Or(first, validateGuests("nodes."+name+".guests", e.Nodes[name].Guests))
	}
	return first
}

func checkEntry(index int, entry Entry) error {
	if entry.Time.Before(earliest) || entry.Time.After(latest) {
		return &exportError{fmt.Sprintf("journal[%d]", index), `has no "time" between the years 1678 and 2262`}
	}
	return nil
}

func checkChunk(index int, chunk Chunk) error {
	if !slices.Contains(tiers, chunk.Tier) || chunk.Time.Before(earliest) || chunk.Time.After(latest) || len(chunk.Data) == 0 {
		return &exportError{fmt.Sprintf("%s[%d]", chunksField, index), `lacks a valid "tier", "time" or "data"`}
	}
	return nil
}

func validateLeases(leases []Lease) *exportError {
	taken := map[int]bool{}
	for i, lease := range leases {
		path := fmt.Sprintf("ledger.leases[%d]", i)
		switch {
		case lease.ID < 1:
			return &exportError{path, `has no "id" of 1 or more`}
		case taken[lease.ID]:
			return &exportError{path, fmt.Sprintf("has the id %d of an earlier lease", lease.ID)}
		case lease.Owner == "":
			return &exportError{path, `has no "owner"`}
		case len(lease.Nodes) == 0:
			return &exportError{path, `has no "nodes"`}
		case lease.Until.IsZero():
			return &exportError{path, `has no "until"`}
		}
		if fault := validateNames(path, lease.Nodes); fault != nil {
			return fault
		}
		taken[lease.ID] = true
	}
	return nil
}

func validateHolds(holds []Hold) *exportError {
	held := map[string]bool{}
	for i, hold := range holds {
		path := fmt.Sprintf("ledger.holds[%d]", i)
		if len(hold.Nodes) == 0 {
			return &exportError{path, `has no "nodes"`}
		}
		if fault := validateNames(path, hold.Nodes); fault != nil {
			return fault
		}
		for _, node := range hold.Nodes {
			if held[node] {
				return &exportError{path, fmt.Sprintf("holds %s, which is held already", node)}
			}
			held[node] = true
		}
	}
	return nil
}

// submittedName is what the API takes. Any other name could be markup in the template of a definition.
var submittedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

const outOfOrder = "is not after the one before it, in byte order of name"

func validateSubmissions(submissions []Submission) *exportError {
	for i, s := range submissions {
		path := fmt.Sprintf("ledger.vms[%d]", i)
		switch {
		case !submittedName.MatchString(s.Name):
			return &exportError{path, `has no "name" of 1 to 63 letters, digits, dots, dashes and underscores`}
		case i > 0 && s.Name <= submissions[i-1].Name:
			return &exportError{path, outOfOrder}
		case len(s.Size) == 0 || slices.Min(slices.Collect(maps.Values(s.Size))) <= 0:
			return &exportError{path, `has no "size" with every amount above zero`}
		}
		if _, err := fleet.ExpandHosts(s.Hosts); s.Hosts != "" && err != nil {
			return &exportError{path, fmt.Sprintf(`has "hosts" that are no host list: %v`, err)}
		}
		if _, err := fleet.ExpandHosts(s.StartsOn); s.StartsOn != "" && err != nil {
			return &exportError{path, fmt.Sprintf(`has a "starts_on" that is no host list: %v`, err)}
		}
	}
	return nil
}

func validateSteering(s *Steering) *exportError {
	if s == nil {
		return nil
	}
	for i, w := range s.Weights {
		if all := []float64{w.FreeCapacity, w.EnergyEfficiency, w.ThermalHeadroom, w.ManagementCost}; slices.Min(all) < 0 || slices.Max(all) > 1 {
			return &exportError{fmt.Sprintf("ledger.steering.weights[%d]", i), "has a weight that is not from 0 to 1"}
		}
	}
	for i, group := range s.Groups {
		for _, label := range slices.Sorted(maps.Keys(group.Nodes)) {
			if _, err := fleet.ExpandHosts(group.Nodes[label]); err != nil {
				return &exportError{fmt.Sprintf("ledger.steering.groups[%d]", i), fmt.Sprintf(`has "nodes" that are no host list: %v`, err)}
			}
		}
	}
	return nil
}

// validateGuests checks the order too: a guest that is out of order is not found, and could be started a second time.
func validateGuests(path string, guests *Guests) *exportError {
	if guests == nil {
		return nil
	}
	for i, g := range guests.List {
		path := fmt.Sprintf("%s.list[%d]", path, i)
		switch {
		case g.Name == "":
			return &exportError{path, `has no "name"`}
		case i > 0 && g.Name <= guests.List[i-1].Name:
			return &exportError{path, outOfOrder}
		case !slices.Contains([]GuestState{"", GuestRunning, GuestActive, GuestOff}, g.State):
			return &exportError{path, fmt.Sprintf("has the state %.40q, and not running, active or off", g.State)}
		case slices.Min(slices.AppendSeq([]int64{g.Cores, g.MemoryGB, g.Quota}, maps.Values(g.Use))) < 0:
			return &exportError{path, "has an amount below zero"}
		}
	}
	return nil
}

// validateNames refuses a host list in place of a name, which would match no node.
func validateNames(path string, names []string) *exportError {
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, "[],") || strings.ContainsFunc(name, unicode.IsSpace) {
			return &exportError{path, fmt.Sprintf("has %q, which is not the name of one node", name)}
		}
	}
	return nil
}
