package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

var (
	// A reservation has a queue of its own. Its letter is R for one that happens once, S for a standing one, and M for maintenance.
	reservationQueue = regexp.MustCompile(`^[RSM]\d+$`)
	// A reservation in these states has no nodes. One whose nodes are offline is RESV_DEGRADED, and still has them.
	inactiveStates = []string{"RESV_NONE", "RESV_UNCONFIRMED", "RESV_FINISHED", "RESV_BEING_DELETED", "RESV_DELETED"}
)

// parseReservations reads the output of pbs_rstat -f. For a standing reservation, that has the occurrence that is running or next.
func (c *cluster) parseReservations(text io.Reader) (reservations []scheduler.Reservation, err error) {
	var unreadable error
	isUnderstood, err := scanRecords(text, "Resv ID: ", "", func(string) bool { return true }, func(r record) {
		if slices.Contains(inactiveStates, r.values["reserve_state"]) || r.values["resv_nodes"] == "" {
			return
		}
		reservation := c.reservation(r)
		if reservation.Start.IsZero() || reservation.End.IsZero() {
			unreadable = fmt.Errorf("the times of reservation %s cannot be read: %q to %q", r.name, r.values["reserve_start"], r.values["reserve_end"])
		}
		reservations = append(reservations, reservation)
	})
	if !isUnderstood {
		unreadable = errors.New("its output is not that of pbs_rstat -f")
	}
	if err = cmp.Or(err, unreadable); err != nil {
		return nil, err
	}
	return reservations, nil
}

func (c *cluster) reservation(r record) scheduler.Reservation {
	id, _, _ := strings.Cut(r.name, ".")
	reservation := scheduler.Reservation{
		Name: cmp.Or(r.values["queue"], id), IsMaintenance: strings.HasPrefix(id, "M"),
		Start: parseTime(r.values["reserve_start"]), End: parseTime(r.values["reserve_end"]),
	}
	p, seen := parsePlace(r.values[resourcePrefix+"place"]), map[string]bool{}
	// The list is as in "(n1:ncpus=2)+(n2[0]:ncpus=1+n2[1]:ncpus=1)".
	for _, vnode := range hostList(strings.NewReplacer("(", "", ")", "").Replace(r.values["resv_nodes"])) {
		name := c.hostOf(vnode)
		if !seen[name] {
			seen[name], reservation.Hosts = true, append(reservation.Hosts, name)
		}
		reservation.IsShared = reservation.IsShared || !reservation.IsMaintenance && !c.sharing[name].isExclusive(p)
	}
	return reservation
}
