package calendar

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/napctl/napctl/fleet"
)

// file makes a calendar of events, in which "|" is a line break.
func file(events ...string) string {
	text := "BEGIN:VCALENDAR|VERSION:2.0|"
	for _, e := range events {
		text += "BEGIN:VEVENT|" + e + "|END:VEVENT|"
	}
	return strings.ReplaceAll(text+"END:VCALENDAR|", "|", "\r\n")
}

func inBerlin(t testing.TB, text string) (Days, error) {
	t.Helper()
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return Read(text, berlin)
}

// show leaves out the year 2027.
func show(ranges []fleet.DateRange) string {
	date := func(d fleet.Date) string {
		return strings.TrimPrefix(fmt.Sprintf("%d-%02d-%02d", d.Year, d.Month, d.Day), "2027-")
	}
	var texts []string
	for _, r := range ranges {
		texts = append(texts, date(r.First))
		if r.First != r.Last {
			texts[len(texts)-1] += ".." + date(r.Last)
		}
	}
	return strings.Join(texts, " ")
}

const (
	may3     = "DTSTART;VALUE=DATE:20270503"
	weekly   = "UID:w|" + may3 + "|RRULE:FREQ=WEEKLY;COUNT=3"
	evenings = "UID:e|DTSTART;TZID=America/New_York:20270307T183000|DURATION:PT10M|RRULE:FREQ=WEEKLY"
)

func TestDays(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"no events":               {file(), ""},
		"the end is left out":     {file(may3 + "|DTEND;VALUE=DATE:20270506"), "05-03..05-05"},
		"no end":                  {file(may3), "05-03"},
		"an end on the same day":  {file(may3 + "|DTEND;VALUE=DATE:20270503"), "05-03"},
		"an end at 23:59":         {file(may3 + "|DTEND:20270504T235900"), "05-03..05-04"},
		"an end and no duration":  {file(may3 + "|DTEND:20270505|DURATION:PT0S"), "05-03..05-04"},
		"a duration":              {file(may3 + "|DURATION:P1W"), "05-03..05-09"},
		"folded lines":            {file("SUMMARY:a| DTSTART:20270101|DTSTART;VAL| UE=DATE:2027|\t0503"), "05-03"},
		"lower case":              {strings.ToLower(file(may3 + "|RRULE:FREQ=DAILY;COUNT=2")), "05-03..05-04"},
		"two calendars":           {file(may3) + file("DTSTART:20270504", "DTSTART:20270101"), "01-01 05-03..05-04"},
		"an alarm":                {file(may3 + "|BEGIN:VALARM|DURATION:P9D|END:VALARM"), "05-03"},
		"cancelled":               {file(may3+"|STATUS:CANCELLED", "DTSTART:20270601"), "06-01"},
		"a cancellation":          {strings.Replace(file(may3), "VERSION:2.0", "METHOD:CANCEL", 1), ""},
		"local midnights in UTC":  {file("DTSTART:20270502T220000Z|DTEND:20270503T220000Z"), "05-03"},
		"a time with no zone":     {file("DTSTART:20270503T230000|DTEND:20270504T000000"), "05-03"},
		"over midnight":           {file("DTSTART:20270503T230000|DURATION:PT2H"), "05-03..05-04"},
		"a day of 23 hours":       {file("DTSTART;TZID=Europe/Berlin:20270328T000000|DURATION:P1D"), "03-28"},
		"a Windows zone":          {file(`DTSTART;TZID="Pacific Standard Time":20270503T170000`), "05-04"},
		"a zone behind a prefix":  {file("DTSTART;TZID=/example.org/2005_1/Asia/Tokyo:20270503T030000"), "05-02"},
		"Outlook's all-day event": {file("DTSTART;TZID=Custom:20270503T000000|DTEND;TZID=Custom:20270504T000000|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"), "05-03"},

		"a count":              {file(weekly), "05-03 05-10 05-17"},
		"until a date":         {file(may3 + "|RRULE:FREQ=WEEKLY;UNTIL=20270510;"), "05-03 05-10"},
		"until a midnight":     {file(may3 + "|RRULE:FREQ=WEEKLY;UNTIL=20270509T220000Z"), "05-03 05-10"},
		"until a day's end":    {file(may3 + "|RRULE:FREQ=DAILY;UNTIL=20270504T235959Z"), "05-03..05-04"},
		"a floating holiday":   {file("DTSTART:20271125|DTEND:20271127|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=2"), "11-25..11-26 2028-11-23..2028-11-24"},
		"the last workday":     {file("DTSTART:20270630|RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2"), "06-30 07-30"},
		"no end to the rule":   {file("DTSTART:20980101|RRULE:FREQ=YEARLY"), "2098-01-01 2099-01-01"},
		"centuries":            {file("DTSTART:16270101|RRULE:FREQ=YEARLY;INTERVAL=400"), "1627-01-01 01-01"},
		"dates in and out":     {file(weekly + "|EXDATE;VALUE=DATE:20270503,20270517|RDATE;VALUE=DATE:20270601"), "05-10 06-01"},
		"Outlook's exception":  {file(weekly + "|EXDATE;TZID=Tokyo Standard Time:20270510T000000"), "05-03 05-17"},
		"a period":             {file("DTSTART:20270503T100000Z|RDATE;VALUE=PERIOD:20270601T100000Z/P1D,20270701T100000Z/20270703T100000Z"), "05-03 06-01..06-02 07-01..07-03"},
		"one moved":            {file(weekly, "UID:w|RECURRENCE-ID;VALUE=DATE:20270510|DTSTART;VALUE=DATE:20270512"), "05-03 05-12 05-17"},
		"one cancelled":        {file("UID:w|RECURRENCE-ID;VALUE=DATE:20270510|STATUS:CANCELLED", weekly), "05-03 05-17"},
		"the event's own zone": {file(evenings + ";UNTIL=20270328T223000Z|EXDATE:20270321T223000Z"), "03-08 03-14 03-29"},
	} {
		if days, err := inBerlin(t, c.text); err != nil || show(days.Ranges) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, show(days.Ranges), err, c.want)
		}
	}
}

func TestEventsThatMaySurpriseAreNamed(t *testing.T) {
	days, err := inBerlin(t, file(
		"SUMMARY:Half day|DTSTART:20271224T120000|DTEND:20271225T000000",
		"SUMMARY:Whole day|DTSTART:20271225T230000Z|DTEND:20271226T230000Z",
		`SUMMARY:Halloween|UID:1@google.com|DESCRIPTION:Observance\nMore|DTSTART:20271031`,
	))
	const want = `12-24 12-26 ["Half day" of 20271224] ["Halloween" of 20271031]`
	if got := fmt.Sprint(show(days.Ranges), " ", days.Partial, days.Observances); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		strings.TrimSuffix(file(may3), "END:VCALENDAR\r\n"):              "may be cut short",
		strings.Replace(file(may3), "END:VEVENT\r\n", "", 1):             "BEGIN and END lines do not match",
		strings.ReplaceAll(file(may3), "VEVENT", "VFREEBUSY"):            "free and busy times",
		strings.ReplaceAll(file(may3), "VEVENT", "EVENT"):                "only VEVENT gives days",
		strings.Replace(file(may3), "VERSION:2.0", "CALSCALE:HEBREW", 1): "Gregorian",

		file("SUMMARY:Fair"):                       `the event "Fair" must have one DTSTART`,
		file("SUMMARY:a|b c|" + may3):              `the line "b c" is not NAME:VALUE`,
		file("DTSTART:20270230"):                   "which is no date",
		file(may3 + "|DTEND:20270502"):             "ends before it starts",
		file(may3 + "|DURATION:-P1D"):              "no duration",
		file("DTSTART;TZID=Local:20270503T100000"): "no IANA or Windows zone",
		file(weekly + "|EXRULE:FREQ=DAILY"):        "EXRULE",
		file(weekly + "|EXDATE:20270509T150000Z"):  "whose day depends on the zone",
		file(weekly, weekly+"|SEQUENCE:1"):         "two versions with one UID",

		file(may3 + "|RRULE:FREQ=WEEKLY;UNTIL=20270509T150000Z"):               "whose day depends on the zone",
		file(may3 + "|RRULE:RSCALE=CHINESE;FREQ=YEARLY"):                       "RSCALE",
		file(may3 + "|RRULE:FREQ=MONTHLY;BYDAY=20FR"):                          "a weekday that no month has",
		file(may3 + "|RRULE:FREQ=SECONDLY"):                                    "repeats within a day",
		file(may3 + "|RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"):              "gives no day",
		file("DTSTART:10000101|RRULE:FREQ=DAILY"):                              "past the limit of 200000 occurrences",
		file(weekly, "UID:w|RECURRENCE-ID;RANGE=THISANDFUTURE:20270510|"+may3): "RANGE",
	} {
		if _, err := inBerlin(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(file(weekly+"|EXDATE:20270510", evenings+";COUNT=9|RDATE:20270601T100000Z/PT1H"))
	f.Add(file(may3 + "|RRULE:FREQ=YEARLY;BYDAY=-1MO,20FR;BYWEEKNO=3;BYSETPOS=1"))
	f.Fuzz(func(t *testing.T, text string) {
		days, _ := inBerlin(t, text)
		for _, r := range days.Ranges {
			if r.Last.Year < r.First.Year || r.First.Year == 0 {
				t.Fatalf("got %v", r)
			}
		}
	})
}
