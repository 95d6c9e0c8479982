package cli

import (
	"time"

	"github.com/napctl/napctl/internal/timetext"
)

// durationFlag also takes days and weeks, which pflag's own does not:
// flags.Var((*durationFlag)(&term), ...).
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := timetext.ParseDuration(text)
	*d = durationFlag(parsed)
	return err
}

// String is empty for zero, so that help shows no default.
func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

// Type is not "duration", for which explainFlagError would drop the cause.
func (*durationFlag) Type() string { return "DURATION" }

// instantFlag takes a date or a time, which is local unless it has an offset:
// flags.Var((*instantFlag)(&at), ...).
type instantFlag time.Time

func (i *instantFlag) Set(text string) error {
	parsed, err := timetext.ParseInstant(text, time.Local)
	*i = instantFlag(parsed)
	return err
}

func (i *instantFlag) String() string {
	if time.Time(*i).IsZero() {
		return ""
	}
	return time.Time(*i).Format(time.RFC3339)
}

func (*instantFlag) Type() string { return "TIME" }
