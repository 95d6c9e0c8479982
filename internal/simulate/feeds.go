package simulate

import (
	"errors"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/phrase"
)

// signalInterval is how often signals are read between the rows of their files, as by the daemon's default.
const signalInterval = time.Minute

// feeds gives sensors and signals the values of files.
type feeds struct {
	run   *run
	files map[scenario.Fed]*feed
	// length is the time of the last row, and nextRead when the signals are next read.
	length, nextRead time.Duration
}

type feed struct {
	*workload.Readings
	// offset turns a row's time into simulated time.
	offset time.Duration
}

// newFeeds makes the first dated row time 0, unless the run has a start already.
func newFeeds(r *run) (*feeds, error) {
	f, first := &feeds{run: r, files: map[scenario.Fed]*feed{}, nextRead: never}, never
	for _, source := range r.scenario.Feeds {
		readings, err := r.input.Traces.readings(source)
		if err != nil {
			return nil, err
		}
		f.files[source.Fed] = &feed{Readings: readings}
		if readings.IsDated {
			first = min(first, readings.Rows[0].At)
		}
	}
	if r.start.IsZero() && first != never {
		r.start = time.Unix(0, int64(first)).UTC()
	}
	for _, source := range r.scenario.Feeds {
		file := f.files[source.Fed]
		if file.IsDated {
			file.offset = -time.Duration(r.start.UnixNano())
		}
		end := file.Rows[len(file.Rows)-1].At + file.offset
		if end < 0 || end > workload.MaxLength {
			return nil, fmt.Errorf("%s ends %s time 0, which is %s. Set start in the simulation block, or give the rows as seconds from 0",
				source.File, map[bool]string{true: "before", false: "too long after"}[end < 0], r.start.Format(time.RFC3339))
		}
		f.length = max(f.length, end)
	}
	if len(r.config.Signals) > 0 {
		f.nextRead = 0
	}
	return f, nil
}

// rowsBy counts the rows that are due by a time.
func (f *feed) rowsBy(now time.Duration) int {
	return sort.Search(len(f.Rows), func(i int) bool { return f.Rows[i].At+f.offset > now })
}

func (f *feed) valueAt(now time.Duration) (float64, error) {
	if due := f.rowsBy(now); due > 0 && !math.IsNaN(f.Rows[due-1].Value) {
		return f.Rows[due-1].Value, nil
	}
	return 0, errors.New("its file has no value for this time")
}

// sensor returns the reading of an object's sensor, if a file feeds it.
func (f *feeds) sensor(object, name string) (sample engine.Sample, isFed bool) {
	file := f.files[scenario.Fed{Name: name, Object: object}]
	if file == nil {
		file = f.files[scenario.Fed{Name: name}]
	}
	if file != nil {
		sample.Value, sample.Err = file.valueAt(f.run.now)
	}
	return sample, file != nil
}

// readSignals gives the controller the signals' values, if that is due.
func (f *feeds) readSignals() {
	r := f.run
	if f.nextRead > r.now {
		return
	}
	f.nextRead = r.now + signalInterval
	readings := make([]state.Signal, len(r.config.Signals))
	for i, signal := range r.config.Signals {
		var sample engine.Sample
		if file := f.files[scenario.Fed{Name: signal.Name, IsSignal: true}]; file != nil {
			sample.Value, sample.Err = file.valueAt(r.now)
			if due := file.rowsBy(r.now); due < len(file.Rows) {
				f.nextRead = min(f.nextRead, file.Rows[due].At+file.offset)
			}
		} else {
			sample = world{r}.Sample("", signal.Sensor, nil)
		}
		if errors.Is(sample.Err, errNotSimulated) {
			r.warn("Signal %s: %v.", signal.Name, sample.Err)
		}
		readings[i] = state.Signal{Value: sample.Value, Fault: phrase.OfError(sample.Err)}
	}
	hasChanged := r.controller.ReadSignals(r.clock(), readings)
	r.planOutdated = r.planOutdated || hasChanged
	if r.config.Supply != nil {
		r.meter.heat = nil
	}
}
