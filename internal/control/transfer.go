package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/accepted"
	"github.com/napctl/napctl/internal/state"
)

// Export writes the state as JSON.
func (s *Site) Export(ctx context.Context, w io.Writer, options state.ExportOptions) error {
	return s.store.Export(ctx, w, options)
}

// Import puts an export in the place of the state, and leaves the site paused. Unless replace is set, it refuses a state that is in use.
// It returns the holds, the leases and the pause that the export lacks, which the state or the one that the directory used until now has.
func (r *Run) Import(ctx context.Context, export *state.Export, from string, replace bool) (dropped []string, err error) {
	if err := r.State.MayChange(); err != nil {
		return nil, err
	}
	if dropped, err = r.droppedBy(ctx, export); err != nil {
		return nil, err
	}
	ledger := export.Ledger
	if ledger.Home.Place == r.home.Place || ledger.Home.IsSameStore(r.home) {
		ledger.Home = r.home // It is this state's own, even if the database has been made anew.
	} else if ledger.Home.File != 0 {
		ledger.Home.File = 0 // No later database may pass for that one by chance.
	}
	changes := []state.Change{r.note("", "import", joinNotes(from, strings.Join(dropped, "; ")))}
	ledger.MovedTo = ""
	if ledger.Pause == nil || !ledger.Pause.Until.IsZero() {
		changes = append(changes, r.pause(ledger, "state import", time.Time{}))
	}
	if err := r.store.Import(ctx, export, state.ImportOptions{Replace: replace}); err != nil {
		return dropped, err
	}
	if r.Source != nil {
		err = r.Source.MoveHere(ctx, r.store, ledger.Site, r.Warn)
	}
	return dropped, errors.Join(err, r.store.Commit(ctx, changes...))
}

func (r *Run) droppedBy(ctx context.Context, export *state.Export) ([]string, error) {
	ledger, err := r.store.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	if earlier, _ := r.previousLedger(ctx); earlier != nil && earlier.Site == export.Ledger.Site {
		return slices.Compact(slices.Sorted(slices.Values(append(lacking(export.Ledger, earlier, r.Now()), lacking(export.Ledger, ledger, r.Now())...)))), nil
	}
	return lacking(export.Ledger, ledger, r.Now()), nil
}

// previousLedger reads the state that the site has used until now, if that is another one and is still in use. It returns nil
// if that state cannot be read, since an apply or an import must be able to leave a damaged one. MoveHere warns of that.
func (s *Site) previousLedger(ctx context.Context) (*state.Ledger, accepted.Location) {
	if s.Source == nil {
		return nil, accepted.Location{}
	}
	previous, location, _ := s.Source.Previous(ctx)
	if previous == nil {
		return nil, location
	}
	defer previous.Close()
	ledger, err := previous.Ledger(ctx)
	if err != nil || ledger.MovedTo != "" {
		return nil, location
	}
	return ledger, location
}

// LeftBehind describes the holds, the leases and the pause that a request would lose by turning the directory to another state.
func (s *Site) LeftBehind(ctx context.Context, request Request) (string, error) {
	if !request.isAccepting() {
		return "", nil
	}
	earlier, location := s.previousLedger(ctx)
	if earlier == nil {
		return "", nil
	}
	ledger, err := s.store.Ledger(ctx)
	if err != nil {
		return "", err
	}
	dropped := lacking(ledger, earlier, s.Now())
	if len(dropped) == 0 {
		return "", nil
	}
	return fmt.Sprintf("this apply leaves the state in %s for the one in %s, which lacks these: %s. To keep them, move the state with "+
		"`napctl state export` and `napctl state import`", location, s.State, accepted.Summarise(dropped)), nil
}

// lacking describes what people have asked for in the present ledger, and the imported one does not have.
func lacking(imported, present *state.Ledger, now time.Time) (dropped []string) {
	held := map[string]bool{}
	for _, hold := range imported.Holds {
		maps.Copy(held, setOf(hold.Nodes))
	}
	for _, hold := range present.Holds {
		if names := filter(hold.Nodes, func(name string) bool { return !held[name] }); len(names) > 0 {
			dropped = append(dropped, fleet.FoldHosts(names)+" was "+DescribeHold(&hold))
		}
	}
	for _, lease := range present.Leases {
		if now.Before(lease.Until) && !slices.ContainsFunc(imported.Leases, func(l state.Lease) bool {
			return l.ID == lease.ID && l.Owner == lease.Owner && !l.Until.Before(lease.Until)
		}) {
			dropped = append(dropped, fmt.Sprintf("%s was %s, as lease %d", fleet.FoldHosts(lease.Nodes), DescribeLease(&lease), lease.ID))
		}
	}
	if pause := present.Pause; pause != nil && (pause.Until.IsZero() || now.Before(pause.Until)) && (imported.Pause == nil || !imported.Pause.Since.Equal(pause.Since)) {
		dropped = append(dropped, "the site was "+DescribePause(pause))
	}
	return dropped
}
