package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/util/textfile"
)

// A row is corrupt, and no flash crowd, if it is above both outlierFloor and
// outlierFactor times the 99th percentile of the rows that have requests.
const (
	outlierFloor  = 1_000_000
	outlierFactor = 1000
)

var (
	secondNames    = []string{"second", "seconds", "time", "timestamp"}
	requestNames   = []string{"requests", "request", "count"}
	requestColumns = slices.Concat(secondNames, requestNames)
)

type requestRow struct {
	timeOnLine
	requests float64
}

// ReadRequests reads rows of a second and its requests, which may be gzipped. Its errors are as those of ReadJobs.
func ReadRequests(path string) (*Requests, error) {
	text, err := textfile.ReadUnzipped(path, maxBytes)
	if err != nil {
		return nil, err
	}
	return parseRequests(path, string(text))
}

func parseRequests(path, text string) (*Requests, error) {
	s := findSheet(path, text, time.UTC, requestColumns)
	if s == nil {
		return nil, fmt.Errorf("%s: the file has no requests: it needs rows of two numbers, or a header such as second,requests", path)
	}
	rows, err := requestRows(s)
	if err != nil {
		return nil, err
	}
	var counts []float64
	var last time.Duration
	for _, row := range rows {
		last = max(last, row.at)
		if row.requests > 0 {
			counts = append(counts, row.requests)
		}
	}
	if len(counts) == 0 {
		return nil, fmt.Errorf("%s: the file has no requests to replay", path)
	}
	slices.Sort(counts)
	usual := counts[(len(counts)-1)*99/100]

	result := &Requests{PerSecond: make([]float64, last/time.Second+1)}
	outliers := 0
	for _, row := range rows {
		if row.requests <= max(outlierFloor, outlierFactor*usual) {
			result.PerSecond[row.at/time.Second] += row.requests
			continue
		}
		outliers++
		if outliers <= faultsListed {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"Line %d of %s is left out as corrupt: its %.0f requests are over %d times the 99th percentile, %g.",
				row.line, path, row.requests, outlierFactor, usual))
		} else if outliers == faultsListed+1 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("Line %d of %s is left out too, as is any later line like it.", row.line, path))
		}
	}
	return result, nil
}

// requestRows gives times from time 0.
func requestRows(s *sheet) ([]requestRow, error) {
	second, requests, err := requestLayout(s)
	if err != nil {
		return nil, err
	}
	seconds := timeline{column: second}
	var rows []requestRow
	var first, last timeOnLine
	err = s.each(func(r *record) {
		row := requestRow{timeOnLine{seconds.read(r), r.line}, r.number(requests)}
		if row.requests < 0 || row.requests > maxRequests {
			r.fail(requests, "must be from 0 to %g", maxRequests)
		}
		if r.err != nil {
			return
		}
		if seconds.dated && (first.line == 0 || row.at < first.at) {
			first = row.timeOnLine
		}
		if row.at >= last.at {
			last = row.timeOnLine
		}
		rows = append(rows, row)
		switch {
		case last.at-first.at >= MaxRequestLength:
			r.err = limitError{fmt.Errorf("the requests last longer than the limit of %d days: replay a shorter period", MaxRequestLength/day)}
		case len(rows) > maxRequestRows:
			r.err = limitError{fmt.Errorf("the file has more rows than the limit of %d: add up each second's requests", maxRequestRows)}
		}
	})
	for i := range rows {
		rows[i].at -= first.at.Truncate(time.Second)
	}
	return rows, err
}

func requestLayout(s *sheet) (second, requests column, err error) {
	if s.names == nil {
		// It might say that the rows are minutes, or that the columns are the other way round.
		if line := s.suspectHeaderLine(requestColumns); line > 0 {
			return second, requests, s.errorAt(line, "the row must be two numbers, or the header second,requests")
		}
		s.pointsMayGroup = func() bool { return true } // The thesis's counts are whole.
		s.width = s.margin + 2
		return s.nth(1, "the second"), s.nth(2, "the request count"), nil
	}
	second, requests = s.named(secondNames...), s.named(requestNames...)
	if !second.present() || !requests.present() {
		return second, requests, s.errorAt(s.First.Line, "the header must name the columns second and requests")
	}
	return second, requests, s.checkDistinct(requestColumns)
}
