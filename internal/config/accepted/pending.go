package accepted

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Pending says how the files and variables differ from the accepted configuration, or returns "". site is the source's
// site with its discovered nodes. Finding out takes a load of the files, so an answer is reused for up to maxAge.
func (s *Source) Pending(site *config.Site, maxAge time.Duration) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checked.IsZero() || time.Since(s.checked) >= maxAge {
		s.pending, s.checked = Summarise(s.changes(site)), time.Now()
	}
	return s.pending
}

func (s *Source) changes(site *config.Site) (changes []string) {
	files := site
	switch {
	case s.stored == nil:
	case s.IsAccepted:
		var err error
		if files, err = s.CurrentFiles(); err == nil {
			files, err = files.WithDiscovered(site.Listings)
		}
		if err != nil {
			return []string{"the files do not load: " + firstError(err)}
		}
		changes = files.Changes(site)
	case s.isFollowing() && *site.Digest().FollowsFiles:
		// The next unattended run takes them as they are.
	default:
		changes = site.Digest().Changes(s.stored.capture.Digest)
		if len(changes) == 0 && len(site.Discoveries) > 0 {
			changes = s.changesOfDiscovered(site)
		}
	}
	if len(changes) > 0 {
		for _, name := range s.stored.capture.UnsetVariables(files) {
			changes = append(changes, fmt.Sprintf("var.%s was given to the last apply, and is not given now", name))
		}
	}
	if s.stored != nil && !s.isTrusted() {
		changes = append(changes, s.whyUntrusted())
	}
	// A snapshot has no location.
	if location, _, found := recordedLocation(s.State.Base); found && s.State.Dir != "" {
		if named := LocationOf(files, s.State.Base); named.String() != location.String() {
			changes = append(changes, fmt.Sprintf("the state is in %s, and no longer in %s", named, location))
		} else if !named.Equal(location) {
			changes = append(changes, "the way to the state changed")
		}
	}
	if r, found := readLocationFile(s.State.Base); found && s.State.Dir != "" && r.isCopyIn(s.State.Base) && r.location(r.WrittenIn).Equal(s.State) {
		changes = append(changes, fmt.Sprintf("this directory is a copy of %s with the same state, so an apply here changes that site", r.WrittenIn))
	}
	return changes
}

func (s *Source) changesOfDiscovered(files *config.Site) []string {
	accepted, err := s.stored.capture.Load(s.loader.withoutSecrets().Input)
	if err == nil {
		accepted, err = accepted.WithDiscovered(files.Listings)
	}
	if err != nil {
		return []string{"the accepted configuration does not load"}
	}
	return files.Changes(accepted)
}

func firstError(err error) string {
	diagnostics, _ := errors.AsType[config.Diagnostics](err)
	if first := diag.FirstError(diagnostics); first != nil {
		return strings.TrimSuffix(first.String(), ".")
	}
	return err.Error()
}

// Summarise joins the first ten changes, and counts the rest.
func Summarise(changes []string) string {
	const most = 10
	if len(changes) > most {
		changes = append(changes[:most:most], fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(changes, "; ")
}
