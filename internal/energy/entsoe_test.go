package energy

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// export makes a file from a header and rows such as "00:00 - 01:00=100", where form takes the period and the price.
func export(header, form, date string, rows ...string) string {
	text := header + "\n"
	for _, row := range rows {
		period, value, _ := strings.Cut(row, "=")
		text += fmt.Sprintf(form+"\n", date+" "+strings.Replace(period, " - ", " - "+date+" ", 1), value)
	}
	return text
}

func olderExport(zone, date string, rows ...string) string {
	return export(`"MTU (`+zone+`)","Day-ahead Price [EUR/MWh]","Currency","BZN|XX"`, `"%s","%s","EUR"`, date, rows...)
}

const newerHeader = `"MTU (CET/CEST)","Area","Sequence","Day-ahead Price (EUR/MWh)","Intraday Period (CET/CEST)","Intraday Price (EUR/MWh)"`

func newerExport(sequence, date string, rows ...string) string {
	return export(newerHeader, `"%s","BZN|XX","`+sequence+`","%s","",""`, date, rows...)
}

func TestENTSOEExportsInAnyLocalZone(t *testing.T) {
	const spring, autumn = "28.03.2027", "31.10.2027"
	rowsOf := func(text string) string { return strings.TrimPrefix(text, newerHeader+"\n") }
	for name, c := range map[string]struct{ text, want string }{
		"the skipped hour": {olderExport("CET/CEST", spring, "01:00 - 02:00=100", "02:00 - 03:00=", "03:00 - 04:00=200"), "03-28 00:00 1h 0.1, 03-28 01:00 1h 0.2"},
		"skipped quarters": {
			olderExport("CET/CEST", spring, "01:45 - 02:00=100", "02:00 - 02:15=N/A", "02:45 - 03:00=", "03:00 - 03:15=200"), "03-28 00:45 15m 0.1, 03-28 01:00 15m 0.2",
		},
		"the repeated hour": {
			olderExport("CET/CEST", autumn, "01:00 - 02:00=100", "02:00 - 03:00=200", "02:00 - 03:00=-300", "03:00 - 04:00=400"),
			"10-30 23:00 1h 0.1, 10-31 00:00 1h 0.2, 10-31 01:00 1h -0.3, 10-31 02:00 1h 0.4",
		},
		"repeated half hours": {
			olderExport("CET/CEST", autumn, "02:00 - 02:30=100", "02:30 - 03:00=200", "02:00 - 02:30=300", "02:30 - 03:00=400"),
			"10-31 00:00 30m 0.1, 10-31 00:30 30m 0.2, 10-31 01:00 30m 0.3, 10-31 01:30 30m 0.4",
		},
		"no prices":     {olderExport("CET/CEST", autumn, "01:00 - 02:00=n/e", "02:00 - 03:00=N/A", "02:00 - 03:00=100", "03:00 - 04:00=-"), "10-31 01:00 1h 0.1"},
		"CET in summer": {olderExport("CET", "01.07.2027", "12:00 - 13:00=100"), "07-01 10:00 1h 0.1"},
		"UTC":           {olderExport("UTC", spring, "02:00 - 03:00=100"), "03-28 02:00 1h 0.1"},
		"EET":           {olderExport("EET/EEST", spring, "02:00 - 03:00=100", "03:00 - 04:00=", "04:00 - 05:00=200"), "03-28 00:00 1h 0.1, 03-28 01:00 1h 0.2"},
		"WET":           {olderExport("WET/WEST", autumn, "01:00 - 02:00=100", "01:00 - 02:00=200"), "10-31 00:00 1h 0.1, 10-31 01:00 1h 0.2"},
		"marks in spring": {
			newerExport("Without Sequence", "28/03/2027", "01:30:00 - 01:45:00 (CET)=100", "01:45:00 (CET) - 03:00:00 (CEST)=200", "03:00:00 (CEST) - 03:15:00=300"),
			"03-28 00:30 15m 0.1, 03-28 00:45 15m 0.2, 03-28 01:00 15m 0.3",
		},
		"marks in autumn": {
			newerExport("Without Sequence", "31/10/2027", "02:45:00 (CET) - 03:00:00=200", "02:45:00 (CEST) - 02:00:00 (CET)=100"), "10-31 00:45 15m 0.1, 10-31 01:45 15m 0.2",
		},
		"the day comes first": {newerExport("Without Sequence", "01/02/2027", "12:00:00 - 13:00:00=100"), "02-01 11:00 1h 0.1"},
		"two auctions": {
			newerExport("Sequence Sequence 2", "01/02/2027", "12:00:00 - 12:15:00=900", "12:15:00 - 12:30:00=800") +
				rowsOf(newerExport("Sequence Sequence 1", "01/02/2027", "12:00:00 - 13:00:00=100")), "02-01 11:00 1h 0.1",
		},
		"only the second auction": {newerExport("Sequence Sequence 2", "01/02/2027", "12:00:00 - 12:15:00=900"), "02-01 11:00 15m 0.9"},
		"intraday prices": {
			newerExport("Without Sequence", "01/02/2027", "12:00:00 - 13:00:00=100") +
				`"01/02/2027 12:00:00 - 01/02/2027 13:00:00","BZN|XX","Sequence 1","","01/02/2027 12:00:00 - 01/02/2027 12:15:00","900"`, "02-01 11:00 1h 0.1",
		},
	} {
		for _, local := range []string{"UTC", "Europe/Berlin", "America/New_York", "Africa/Algiers"} {
			s, err := readSeries(fileOf(t, c.text), price, zoneNamed(t, local))
			if err != nil {
				t.Errorf("%s, in %s: %v", name, local, err)
				continue
			}
			var got []string
			for _, step := range s.steps {
				lasts := strings.Replace(strings.TrimSuffix(step.To.Sub(step.From).String(), "0s"), "h0m", "h", 1)
				got = append(got, fmt.Sprintf("%s %s %g", step.From.UTC().Format("01-02 15:04"), lasts, step.value))
			}
			if strings.Join(got, ", ") != c.want || s.zoneAssumed {
				t.Errorf("%s, in %s: got %v, want %s", name, local, got, c.want)
			}
		}
	}
}

func TestENTSOEExportsThatAreRefused(t *testing.T) {
	one := newerExport("Without Sequence", "01/02/2027", "12:00:00 - 13:00:00=100")
	for text, want := range map[string]string{
		one + strings.Replace(strings.TrimPrefix(one, newerHeader), "XX", "YY", 1): `several areas, such as "BZN|XX" and "BZN|YY"`,
		olderExport("CET/CEST", "28.03.2027", "02:00 - 03:00=100"):                 "is a time that the clocks skip",
	} {
		if _, err := readSeries(fileOf(t, text), price, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
