package accounts

import (
	"slices"
	"sort"

	"github.com/napctl/napctl/internal/energy"
)

// Sums is what some nodes did in some time.
type Sums struct {
	// Saved is net of the boots. Cooling comes on top of Used.
	Used, Saved, Cooling energy.Amount
	// MeasuredKWh is the part of Used that comes from readings, and BootsKWh is what the extra boots have taken off Saved.
	MeasuredKWh, BootsKWh float64
	Starts                int
	// IsUnderrated says that some of Saved rests on watts that are missing, or far below the readings.
	IsUnderrated bool
	// hours is by class, and is summed over the nodes.
	hours [classes]float64
}

func (s *Sums) add(other *Sums) {
	s.Used, s.Saved, s.Cooling = s.Used.Plus(other.Used), s.Saved.Plus(other.Saved), s.Cooling.Plus(other.Cooling)
	s.MeasuredKWh, s.BootsKWh, s.Starts = s.MeasuredKWh+other.MeasuredKWh, s.BootsKWh+other.BootsKWh, s.Starts+other.Starts
	s.IsUnderrated = s.IsUnderrated || other.IsUnderrated
	for class, hours := range other.hours {
		s.hours[class] += hours
	}
}

// AlwaysOn is what the nodes would have used had napctl never switched them off.
func (s *Sums) AlwaysOn() energy.Amount { return s.Used.Plus(s.Saved) }

// Hours returns the time in a class, summed over the nodes.
func (s *Sums) Hours(class Class) float64 { return s.hours[class] }

// HoursOn includes the boots.
func (s *Sums) HoursOn() float64 { return s.hours[running] + s.hours[booting] }

// HoursOff is for any reason.
func (s *Sums) HoursOff() float64 {
	return s.hours[Asleep] + s.hours[Dead] + s.hours[Absent] + s.hours[Stopped]
}

// HoursUnknown is the time before the nodes were first read.
func (s *Sums) HoursUnknown() float64 { return s.hours[neverRead] }

// unitLoad is what one kilowatt comes to in some time, and what its cooling does.
type unitLoad struct{ own, cooling energy.Amount }

func scaled(a energy.Amount, factor float64) energy.Amount {
	return energy.Amount{KWh: a.KWh * factor, Money: a.Money * factor, CO2Kg: a.CO2Kg * factor}
}

func (u unitLoad) plus(v unitLoad, factor float64) unitLoad {
	return unitLoad{u.own.Plus(scaled(v.own, factor)), u.cooling.Plus(scaled(v.cooling, factor))}
}

// pricer adds up the segments of one day, in time that does not grow with the changes of its rates.
type pricer struct {
	day   *Day
	rates []rateChange
	// before has the load from the day's beginning to each change of rates, and atEnds to the end of each bucket.
	before, atEnds []unitLoad
}

func newPricer(d *Day, rates []rateChange) *pricer {
	p := &pricer{day: d, rates: rates, before: make([]unitLoad, len(rates))}
	for i := 1; i < len(rates); i++ {
		p.before[i] = p.before[i-1].plus(rates[i-1].perHour(), hoursIn(rates[i].At-rates[i-1].At))
	}
	for _, end := range d.Ends {
		p.atEnds = append(p.atEnds, p.upTo(end))
	}
	return p
}

func hoursIn(length offset) float64 { return float64(length) / float64(hour) }

func (r *rateChange) perHour() unitLoad {
	own := energy.Amount{KWh: 1, Money: r.Price.Value, CO2Kg: r.CO2.Value / 1000}
	return unitLoad{own, scaled(own, r.Cooling)}
}

func (p *pricer) rateAt(at offset) int {
	return sort.Search(len(p.rates), func(i int) bool { return p.rates[i].At > at }) - 1
}

func (p *pricer) upTo(at offset) unitLoad {
	i := p.rateAt(at)
	return p.before[i].plus(p.rates[i].perHour(), hoursIn(at-p.rates[i].At))
}

const milliwattsPerKW = 1e6

// eachSegment visits the parts of some segments that lie between two offsets. beginsHere says that the segment itself begins there.
func eachSegment(segments []segment, from, to offset, visit func(s *segment, from, to offset, beginsHere bool)) {
	for i := range segments {
		s, end := &segments[i], to
		if i+1 < len(segments) {
			end = min(end, segments[i+1].At)
		}
		if beginsHere := from <= s.At && s.At < to; s.Activity.Class != unrecorded && (beginsHere || s.At < from && from < end) {
			visit(s, max(s.At, from), end, beginsHere)
		}
	}
}

// addSegment adds the part of a segment between two offsets.
func (p *pricer) addSegment(sums *Sums, watts *rollup, s *segment, from, to offset, beginsHere bool) {
	c, first, last := &s.Activity, p.upTo(from), p.upTo(to)
	whole, hours := last.plus(first, -1), hoursIn(to-from)
	used := unitLoad{}.plus(whole, float64(c.Draw)/milliwattsPerKW)
	saved := scaled(whole.own, float64(c.Saving)/milliwattsPerKW)
	switch {
	case c.IsMeasured:
		sums.MeasuredKWh += used.own.KWh
	case c.Class == running && len(watts.Shares) > 0:
		// Within a bucket, the readings are spread evenly over the time for which the node was running.
		bucket, _ := slices.BinarySearch(p.day.Ends, from+1)
		for isLast := from == to; !isLast; bucket++ {
			next := p.atEnds[bucket]
			isLast = p.day.Ends[bucket] >= to
			if isLast {
				next = last
			}
			if mean, share := watts.at(bucket); share > 0 {
				part := next.plus(first, -1)
				used = used.plus(part, share*(mean-float64(c.Draw))/milliwattsPerKW)
				sums.MeasuredKWh += part.own.KWh * share * mean / milliwattsPerKW
			}
			first = next
		}
	}
	if c.Class == Asleep {
		saved.Money += c.Cost.Amount() * hours
		sums.IsUnderrated = sums.IsUnderrated || c.IsUnderrated
	} else {
		used.own.Money += c.Cost.Amount() * hours
		sums.BootsKWh -= saved.KWh
	}
	if beginsHere && s.OverheadWh > 0 {
		overhead := unitLoad{}.plus(p.rates[p.rateAt(from)].perHour(), float64(s.OverheadWh)/1000)
		used, saved, sums.BootsKWh = used.plus(overhead, 1), saved.Plus(scaled(overhead.own, -1)), sums.BootsKWh+overhead.own.KWh
	}
	if beginsHere && s.IsStart {
		sums.Starts++
	}
	sums.Used, sums.Cooling, sums.Saved = sums.Used.Plus(used.own), sums.Cooling.Plus(used.cooling), sums.Saved.Plus(saved)
	sums.hours[c.Class] += hours
}

func countersOf(d *Day) Counters {
	var sums Sums
	p := newPricer(d, d.Rates)
	for i := range d.Nodes {
		node := &d.Nodes[i]
		eachSegment(node.Actual, 0, d.length(), func(s *segment, from, to offset, beginsHere bool) {
			p.addSegment(&sums, &node.Watts, s, from, to, beginsHere)
		})
	}
	return Counters{sums.MeasuredKWh, sums.Used.KWh - sums.MeasuredKWh, sums.Saved.KWh}
}
