package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// measuredRoom is the last readings of the devices' sensors and of the meters.
type measuredRoom struct {
	*metering.Measurements
	at time.Time
	// lastInlets has each node's last inlet temperature, however old.
	lastInlets map[fleet.NodeID]float64
}

func (w *liveWorld) measure(m *metering.Measurements) {
	if len(m.Draws) != len(w.config.Fleet.Nodes) {
		return // It comes from a member whose nodes have been discovered a moment earlier or later.
	}
	if w.measured.lastInlets == nil {
		w.measured.lastInlets = map[fleet.NodeID]float64{}
	}
	w.measured.Measurements, w.measured.at = m, w.now()
	maps.Copy(w.measured.lastInlets, m.Inlets)
}

func (w *liveWorld) checkMeasured() error {
	if w.measured.Measurements == nil {
		return w.errUnread()
	} else if w.now().Sub(w.measured.at) > staleAfter {
		return fmt.Errorf("the devices' sensors have not been read for %s", staleAfter)
	}
	return nil
}

func (w *liveWorld) measuredWatts(ids []fleet.NodeID) (float64, error) {
	if err := w.checkMeasured(); err != nil {
		return 0, err
	}
	draw, unread := w.measured.DrawOf(w.config, ids)
	if len(unread) > 0 {
		return 0, fmt.Errorf("no device and no meter gives the watts of %s", nodeset.Fold(w.config.Fleet, unread))
	}
	return draw.Watts(), nil
}

func (w *liveWorld) measuredInlet(ids []fleet.NodeID) (float64, error) {
	if err := w.checkMeasured(); err != nil {
		return 0, err
	}
	if hottest, isKnown := w.measured.HottestInlet(ids); isKnown {
		return hottest, nil
	}
	return 0, errors.New("none of its nodes gives an inlet temperature; `napctl probe` shows what each device gives")
}

// overRedLine is true if the estimate for the room is, or if one of the nodes is measured to be. A node that was over the
// line and has gone silent is no sign that it has cooled.
func (w *liveWorld) overRedLine(ids []fleet.NodeID, levels []int) (float64, error) {
	estimated, err := engine.HeatGauge(policy.OverRedLine, w.estimate(levels), ids)
	if err != nil || estimated != 0 {
		return estimated, err
	}
	if err := w.checkMeasured(); errors.Is(err, policy.ErrPending) {
		return 0, err
	}
	if len(ids) == 0 {
		ids = nodeset.All(w.config.Fleet)
	}
	hot := collect.Filter(ids, func(id fleet.NodeID) bool {
		celsius, isKnown := w.measured.lastInlets[id]
		return isKnown && celsius > w.config.Thermal.RedLine
	})
	answers := func(id fleet.NodeID) bool {
		_, isRead := w.measured.Inlets[id]
		return isRead && w.checkMeasured() == nil
	}
	switch {
	case slices.ContainsFunc(hot, answers):
		return 1, nil
	case len(hot) > 0 && !slices.ContainsFunc(ids, answers):
		return 0, fmt.Errorf("%s was last measured over the red line, and now gives no temperature", nodeset.Fold(w.config.Fleet, hot))
	default:
		return 0, nil
	}
}
