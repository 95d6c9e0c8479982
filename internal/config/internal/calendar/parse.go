package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	ics "github.com/arran4/golang-ical"
)

const (
	// maxLines bounds the lines that are kept in memory, each of which takes hundreds of bytes.
	maxLines = 1_000_000
	// The library takes time that grows with the square of a line's parameters. So a line may have only maxParts,
	// and only the start of a text is read.
	maxParts, maxTextBytes = 100, 1024
)

var (
	calendarStart = regexp.MustCompile(`(?i)^\s*BEGIN:VCALENDAR`)
	propertyName  = regexp.MustCompile(`^[\w-]+[;:]`)
	calendarEnd   = regexp.MustCompile(`(?im)^END:VCALENDAR`)

	// namedProperties hold a name or a text. The value of any other property is the same in any letter case.
	namedProperties = []string{"UID", "SUMMARY", "DESCRIPTION"}
	usedProperties  = append([]string{
		"BEGIN", "END", "CALSCALE", "METHOD", "STATUS", "SEQUENCE", "X-MICROSOFT-CDO-ALLDAYEVENT",
		"DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID",
	}, namedProperties...)
)

// Is reports whether text is meant as an iCalendar file.
func Is(text string) bool { return calendarStart.MatchString(text) }

// parse returns the events of one calendar, or of several that follow one another.
func parse(text string) ([]event, error) {
	var events []event
	var lines lineParser
	for text = strings.TrimSpace(text); text != ""; {
		// The library would take a download that broke off between two events for a whole one.
		end := calendarEnd.FindStringIndex(text)
		if end == nil {
			return nil, errors.New("it does not end in END:VCALENDAR, so it may be cut short: download it again")
		}
		calendar, err := ics.ParseCalendarWithOptions(strings.NewReader(text[:end[1]]),
			ics.WithPropertyParser(lines.parse), ics.WithUnknownPropertyHandler(ics.AcceptUnknownPropertyHandler))
		if lines.err != nil {
			return nil, lines.err
		} else if err != nil {
			return nil, fmt.Errorf("its BEGIN and END lines do not match, at %.60q: export it again", lines.last)
		}
		found, err := eventsOf(calendar)
		if err != nil {
			return nil, err
		}
		events, text = append(events, found...), strings.TrimSpace(text[end[1]:])
	}
	return events, nil
}

// lineParser keeps only the properties that matter, and puts their names in upper case. It keeps what an error needs
// too, since the library's line numbers leave out folded lines.
type lineParser struct {
	kept int
	last string
	err  error
}

func (p *lineParser) parse(line ics.ContentLine) (*ics.BaseProperty, error) {
	p.last = strings.TrimSpace(string(line))
	if p.last == "" {
		return nil, ics.ErrPropertySkipped
	}
	name := strings.ToUpper(strings.TrimRight(propertyName.FindString(p.last), ";:"))
	if name != "" && !slices.Contains(usedProperties, name) {
		return nil, ics.ErrPropertySkipped
	}
	text, isText := p.last, slices.Contains(namedProperties, name)
	if isText {
		text = text[:min(len(text), maxTextBytes)]
	} else if strings.Count(text, ";") > maxParts {
		p.err = fmt.Errorf("the line %.60q has more than %d parts: export it again", p.last, maxParts)
		return nil, p.err
	}
	property, err := ics.ParseProperty(ics.ContentLine(text))
	switch {
	case (err != nil || property == nil) && len(text) < len(p.last):
		return nil, ics.ErrPropertySkipped // A text whose parameters alone are that long.
	case err != nil || property == nil || name == "":
		p.err = fmt.Errorf("the line %.60q is not NAME:VALUE: correct it, and start a continued line with a space", p.last)
		return nil, p.err
	}
	p.kept += 1 + len(property.ICalParameters)
	if p.kept > maxLines {
		p.err = fmt.Errorf("it is past the limit of %d lines: export fewer events", maxLines)
		return nil, p.err
	}
	property.IANAToken = name
	if !isText {
		property.Value = strings.ToUpper(strings.TrimSpace(property.Value))
	}
	return property, nil
}

func eventsOf(calendar *ics.Calendar) ([]event, error) {
	isCancellation := false
	for _, p := range calendar.CalendarProperties {
		switch {
		case p.IANAToken == "CALSCALE" && p.Value != "GREGORIAN":
			return nil, fmt.Errorf("its CALSCALE is %.40q: export it in the Gregorian calendar", p.Value)
		case p.IANAToken == "DTSTART":
			return nil, errors.New("it has a DTSTART outside of any event: put BEGIN:VEVENT and END:VEVENT around that event")
		case p.IANAToken == "METHOD":
			isCancellation = p.Value == "CANCEL"
		}
	}
	var events []event
	for _, component := range calendar.Components {
		switch c := component.(type) {
		case *ics.VEvent:
			e := event{VEvent: c}
			e.isCancelled = isCancellation || e.value("STATUS") == "CANCELLED"
			events = append(events, e)
		case *ics.VBusy:
			return nil, errors.New("it has free and busy times in place of events: export it with the details of its events")
		case *ics.GeneralComponent:
			if !strings.HasPrefix(c.Token, "X-") {
				return nil, fmt.Errorf("it has a %.40q, and only VEVENT gives days: remove it", c.Token)
			}
		}
	}
	return events, nil
}
