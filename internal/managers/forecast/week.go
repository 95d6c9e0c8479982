package forecast

import "time"

const (
	hoursInDay  = 24
	hoursInWeek = 7 * hoursInDay
	// weeksRemembered is how often an hour must come round for what was seen in it to fade by a factor of e.
	weeksRemembered = 6
	// nearHours is how far the evidence that a day is unusual, such as a Sunday, reaches to either side.
	nearHours = 6
	// An hour of the day starts with dayEvidence hours at the mean rate, and a day of the week with weekEvidence.
	dayEvidence  = 2
	weekEvidence = 3
)

// week has the arrivals in each hour of the week, from Sunday 00:00 UTC. No hour is taken to be busy before it has been
// seen to be, so the site's zone does not matter.
type week struct {
	Arrivals [hoursInWeek]float32 `json:"arrivals"`
	Hours    [hoursInWeek]float32 `json:"hours_watched"`
}

func hourOfWeek(t time.Time) int { return int(t.Weekday())*hoursInDay + t.Hour() }

// record adds the seconds that followed from, and whether a job arrived at their end.
func (w *week) record(from time.Time, seconds float64, arrived bool) {
	hour, rest := hourOfWeek(from), float64(3600-60*from.Minute()-from.Second())
	for ; seconds >= rest; hour, seconds, rest = (hour+1)%hoursInWeek, seconds-rest, 3600 {
		w.watch(hour, rest)
	}
	w.watch(hour, seconds)
	if arrived {
		w.Arrivals[hour]++
	}
}

func (w *week) watch(hour int, seconds float64) {
	hours := float32(seconds / 3600)
	left := 1 - hours/weeksRemembered
	w.Arrivals[hour], w.Hours[hour] = w.Arrivals[hour]*left, w.Hours[hour]*left+hours
}

// rates returns the arrivals a second that are usual at t, and over the whole week. Both are above zero.
//
// One hour of the week has too few jobs to go by. So the rate is that of the hour on all days, which is learned in a few
// days, times how this part of the week has compared with such rates.
func (w *week) rates(t time.Time) (usual, mean float64) {
	var arrivals, hours [hoursInDay]float64
	allArrivals, allHours := 1.0, 1.0
	for h := range hoursInDay {
		for i := h; i < hoursInWeek; i += hoursInDay {
			arrivals[h] += float64(w.Arrivals[i])
			hours[h] += float64(w.Hours[i])
		}
		allArrivals, allHours = allArrivals+arrivals[h], allHours+hours[h]
	}
	mean = allArrivals / allHours
	daily := func(i int) float64 {
		before, h, after := (i+hoursInDay-1)%hoursInDay, i%hoursInDay, (i+1)%hoursInDay
		return (arrivals[h] + (arrivals[before]+arrivals[after])/2 + dayEvidence*mean) / (hours[h] + (hours[before]+hours[after])/2 + dayEvidence)
	}
	hour, came, expected := hourOfWeek(t), weekEvidence*mean, weekEvidence*mean
	for away := -nearHours; away <= nearHours; away++ {
		i, nearness := (hour+away+hoursInWeek)%hoursInWeek, 1-float64(max(away, -away))/(nearHours+1)
		came += nearness * float64(w.Arrivals[i])
		expected += nearness * float64(w.Hours[i]) * daily(i)
	}
	return daily(hour) * came / expected / 3600, mean / 3600
}
