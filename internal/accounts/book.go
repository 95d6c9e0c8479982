package accounts

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/state"
)

// Actions has the actions of all journal entries that a Book takes notice of.
var Actions = []state.Action{
	state.ActionOn, state.ActionOff, state.ActionCut, state.ActionSeen, state.ActionMark, state.ActionMove, state.ActionHold, state.ActionUnhold,
}

// Book is the open part of the accounts. It can be stored when it is new or at any whole hour, and carried on from there.
type Book struct {
	// Now is how far the book has got.
	Now     instant
	Terms   Terms
	Cooling float64
	// FirstPrices has the first flat rates that were recorded. They apply to any earlier time that had none.
	FirstPrices energy.Prices
	// ShadowUntil is when the last dry run's outcome lapses, or 0 once it has.
	ShadowUntil instant

	// Today has no nodes and no meters. Those are in the fields below until the day ends.
	Today           Day
	Tracks          map[string]*track
	Meters, Signals meterTracks

	// Closed is the energy of the days that have ended, and Published has the highest counters that any run has given out.
	Closed, Published Counters

	// roster has the tracks in the order of Terms.Nodes, and aliases has them by their former names.
	roster       []*track
	rosterDigest uint64
	aliases      map[string]*track
	ended        []*Day
}

type meterTrack struct {
	Watts gauge
	Today rollup
}

// meterTracks is by name.
type meterTracks map[string]*meterTrack

// with returns the tracks once they have taken readings. A track that is not among those has a gap.
func (tracks meterTracks) with(now instant, readings map[string]int64) meterTracks {
	if tracks == nil {
		tracks = meterTracks{}
	}
	for name := range readings {
		if tracks[name] == nil {
			tracks[name] = &meterTrack{}
		}
	}
	for name, m := range tracks {
		value, isReading := readings[name]
		m.Watts.set(now, value, isReading)
	}
	return tracks
}

func (tracks meterTracks) days() (days []meterDay) {
	for _, name := range slices.Sorted(maps.Keys(tracks)) {
		days = append(days, meterDay{name, tracks[name].Today})
	}
	return days
}

// NewBook begins accounts at a time, to which the tariff must reach back.
func NewBook(from time.Time, terms Terms, cooling float64) *Book {
	now := instantOf(from)
	b := &Book{Now: now, Cooling: cooling, Today: Day{From: now}}
	b.setTerms(terms)
	return b
}

// Time returns how far the book has got.
func (b *Book) Time() time.Time { return b.Now.time() }

func (b *Book) offset() offset { return offset(b.Now - b.Today.From) }

func (b *Book) restate(t *track, isStart bool) {
	t.restate(b.Now, b.offset(), isStart, b.ShadowUntil != 0)
}

func (b *Book) restateAll() {
	for _, t := range b.Tracks {
		b.restate(t, false)
	}
}

func (b *Book) trackOf(name string) *track {
	if b.Tracks == nil {
		b.Tracks = map[string]*track{}
	}
	if b.Tracks[name] == nil {
		b.Tracks[name] = &track{Today: nodeDay{Name: name}}
	}
	return b.Tracks[name]
}

// link gives each track its terms and its labels.
func (b *Book) link() {
	for _, t := range b.Tracks {
		t.terms = nil
	}
	b.roster, b.rosterDigest, b.aliases = make([]*track, len(b.Terms.Nodes)), b.Terms.Roster(), map[string]*track{}
	labels := newLabelIndex(&b.Today)
	for i := range b.Terms.Nodes {
		terms := &b.Terms.Nodes[i]
		t := b.trackOf(terms.Name)
		b.roster[i], t.terms, t.labels = t, terms, labels.find(terms.Labels)
		for _, name := range terms.FormerNames {
			b.aliases[name] = t
		}
	}
}

func (b *Book) setTerms(terms Terms) {
	for _, node := range terms.Nodes {
		for _, name := range node.FormerNames {
			if old := b.Tracks[name]; old != nil && old.terms != nil {
				renamed := b.trackOf(node.Name)
				renamed.State, renamed.Idle, renamed.Lows = old.State, old.Idle, slices.Clone(old.Lows)
				renamed.Today.FirstName = cmp.Or(old.Today.FirstName, name)
			}
		}
	}
	b.Terms = terms
	b.link()
	b.restateAll()
	b.noteRates()
}

// noteRates records the present rates, unless they are the same as the last.
func (b *Book) noteRates() {
	b.Terms.Tariff = stepsFrom(b.Terms.Tariff, b.Time())
	change := rateChange{At: b.offset(), Cooling: b.Cooling}
	if len(b.Terms.Tariff) > 0 {
		change.Prices = b.Terms.Tariff[0].Prices
	}
	if change.Price.Origin == energy.FlatRate {
		b.FirstPrices.Price = cmp.Or(b.FirstPrices.Price, change.Price)
	}
	if change.CO2.Origin == energy.FlatRate {
		b.FirstPrices.CO2 = cmp.Or(b.FirstPrices.CO2, change.CO2)
	}
	if last := len(b.Today.Rates) - 1; last < 0 || b.Today.Rates[last].Prices != change.Prices || b.Today.Rates[last].Cooling != change.Cooling {
		b.Today.Rates = append(b.Today.Rates, change)
	}
}

// Advance brings the book up to a time. It does nothing if the book is there already.
func (b *Book) Advance(to time.Time) {
	for end := instantOf(to); b.Now < end; {
		next := min(end, (b.Now/hour+1)*hour)
		if len(b.Terms.Tariff) > 1 {
			next = min(next, max(instantOf(b.Terms.Tariff[1].From), b.Now+1))
		}
		if b.ShadowUntil != 0 {
			next = min(next, b.ShadowUntil)
		}
		b.Now = next
		b.noteRates()
		if b.Now == b.ShadowUntil {
			b.ShadowUntil = 0
			b.restateAll()
		}
		if b.Now%hour == 0 {
			b.endHour()
		}
	}
}

// EndBucket rolls up the readings so far. The book does that itself at each whole hour.
func (b *Book) EndBucket() {
	from, bucket := b.Today.length(), len(b.Today.Ends)
	if from == b.offset() {
		return
	}
	b.Today.Ends = append(b.Today.Ends, b.offset())
	for _, t := range b.Tracks {
		t.Watts.endBucket(b.Now, t.runningTime(from, b.offset()), bucket, &t.Today.Watts)
		t.Inlet.endBucket(b.Now, instant(b.offset()-from), bucket, &t.Details.Inlet)
		t.Today.Watts.Peaks = nil
	}
	for _, tracks := range []meterTracks{b.Meters, b.Signals} {
		for _, m := range tracks {
			m.Watts.endBucket(b.Now, instant(b.offset()-from), bucket, &m.Today)
		}
	}
}

func (b *Book) endHour() {
	b.EndBucket()
	for _, t := range b.Tracks {
		t.endHour()
		t.State.expireBoot(b.Now)
	}
	if b.Now%day == 0 {
		b.endDay()
	}
	b.restateAll()
}

// forgetAfter is how long a node that has left the configuration is remembered, in case it comes back.
const forgetAfter = 30 * day

func (b *Book) endDay() {
	ended := b.OpenDay()
	b.ended, b.Closed = append(b.ended, ended), b.Closed.plus(countersOf(ended))
	b.Today = Day{From: b.Now}
	maps.DeleteFunc(b.Tracks, func(_ string, t *track) bool { return t.terms == nil && b.Now-t.State.Changed > forgetAfter })
	for _, t := range b.Tracks {
		t.Today, t.Details = nodeDay{Name: t.Today.Name, FirstName: t.Today.FirstName}, nodeDetails{}
	}
	for _, tracks := range []meterTracks{b.Meters, b.Signals} {
		maps.DeleteFunc(tracks, func(_ string, m *meterTrack) bool { return m.Watts.Until <= b.Now })
		for _, m := range tracks {
			m.Today = rollup{}
		}
	}
	b.link()
	b.noteRates()
}

// TakeEnded returns the days that have ended since the last call.
func (b *Book) TakeEnded() (days []*Day) {
	days, b.ended = b.ended, nil
	return days
}

// OpenDay returns the day so far. It ends a bucket, so that a book must not be stored afterwards unless it is at a whole hour.
func (b *Book) OpenDay() *Day {
	b.EndBucket()
	d := b.Today
	for _, name := range slices.Sorted(maps.Keys(b.Tracks)) {
		if t := b.Tracks[name]; len(t.Today.Actual) > 0 {
			details := t.Details
			if len(t.idleDraws) > 0 {
				details.Lows = append(slices.Clip(details.Lows), lowLevel(t.idleDraws))
			}
			if len(t.readyDraws) > 0 {
				details.Highs = append(slices.Clip(details.Highs), highLevel(t.readyDraws))
			}
			d.Nodes, d.details = append(d.Nodes, t.Today), append(d.details, details)
		}
	}
	d.Meters, d.Signals = b.Meters.days(), b.Signals.days()
	return &d
}

// AddEntry takes an entry of the journal. One that is earlier than the book counts from the book's time.
func (b *Book) AddEntry(entry state.Entry) {
	b.Advance(entry.Time)
	t := b.aliases[entry.Node]
	if t == nil {
		t = b.trackOf(entry.Node)
	}
	isStart, took := t.State.noteEntry(b.Now, entry)
	if instantOf(entry.Time) < b.Now {
		isStart, took, t.State.StartBegan = false, stepTimes{}, 0 // It is from before the accounts begin.
	}
	if took.start > 0 {
		t.Details.Starts = append(t.Details.Starts, int32(min(took.start, day)))
	}
	if took.stop > 0 {
		t.Details.Stops = append(t.Details.Stops, int32(took.stop))
	}
	b.restate(t, isStart)
}

// AddFrame takes a frame, as AddEntry takes an entry.
func (b *Book) AddFrame(f *Frame) {
	b.Advance(f.At)
	if f.Terms != nil {
		b.setTerms(*f.Terms)
	}
	if f.Counters != nil {
		b.Published = b.Published.max(*f.Counters)
	}
	if f.Samples != nil {
		b.noteMetersAndSignals(f.Samples)
	}
	// A frame of other nodes is from a run that an apply overtook.
	if f.Roster != b.rosterDigest {
		return
	}
	if f.Status != nil {
		b.Cooling = f.Cooling
		b.noteRates()
	}
	if f.ShadowOff != nil {
		b.ShadowUntil = b.Now + readingLasts
	}
	for i, t := range b.roster {
		if f.Status != nil {
			t.State.noteStatus(b.Now, f.Status[i])
		}
		if f.Samples != nil {
			t.noteDraw(b.Now, fleet.Milliwatts(f.Samples.Milliwatts[i]))
			t.Inlet.set(b.Now, int64(f.Samples.Inlets[i]), f.Samples.Inlets[i] != 0)
		}
		if f.ShadowOff != nil {
			t.IsShadowOff = f.ShadowOff[i]
		}
		b.restate(t, false)
	}
}

func (b *Book) noteMetersAndSignals(samples *Samples) {
	meters, signals := map[string]int64{}, map[string]int64{}
	for name, draw := range samples.Meters {
		meters[name] = int64(draw)
	}
	for name, value := range samples.Signals {
		if math.Abs(value) <= maxSignal {
			signals[name] = int64(math.Round(value * signalUnit))
		}
	}
	b.Meters, b.Signals = b.Meters.with(b.Now, meters), b.Signals.with(b.Now, signals)
}

// Counters adds the accounts up, with the same effect on the book as OpenDay. A boot lowers the savings, and an entry that
// comes late may lower the rest. A counter then stands still until the true sum has passed it again.
func (b *Book) Counters() Counters { return b.Published.max(b.Closed.plus(countersOf(b.OpenDay()))) }

func (c Counters) plus(d Counters) Counters {
	return Counters{c.Measured + d.Measured, c.Estimated + d.Estimated, c.Saved + d.Saved}
}

func (c Counters) max(d Counters) Counters {
	return Counters{max(c.Measured, d.Measured), max(c.Estimated, d.Estimated), max(c.Saved, d.Saved)}
}
