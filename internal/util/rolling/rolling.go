// Package rolling averages readings over a window of time that ends with the newest reading.
package rolling

import (
	"slices"
	"time"
)

// bucketsPerWindow bounds the size of a Mean, however often it gets a reading.
const bucketsPerWindow = 60

// Mean has the recent readings, oldest first. Its JSON form is part of the state's format.
type Mean []Bucket

// Bucket adds up the readings that came within a sixtieth of the window after From.
type Bucket struct {
	From  time.Time `json:"from"`
	Sum   float64   `json:"sum"`
	Count int       `json:"count"`
}

// With returns a copy that has one more reading, and none that is a whole window older or that is dated later.
func (m Mean) With(at time.Time, value float64, window time.Duration) Mean {
	m = slices.DeleteFunc(slices.Clone(m), func(b Bucket) bool { return at.Sub(b.From) >= window || b.From.After(at) })
	if len(m) == 0 || at.Sub(m[len(m)-1].From) >= window/bucketsPerWindow {
		m = append(m, Bucket{From: at})
	}
	m[len(m)-1].Sum += value
	m[len(m)-1].Count++
	return m
}

// Or returns the mean of the readings, or fallback if there are none.
func (m Mean) Or(fallback float64) float64 {
	if len(m) == 0 {
		return fallback
	}
	var sum, count float64
	for _, b := range m {
		sum, count = sum+b.Sum, count+float64(b.Count)
	}
	return sum / count
}
