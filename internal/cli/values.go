package cli

import (
	"errors"
	"time"

	"github.com/napctl/napctl/internal/util/timetext"
)

// durationFlag also takes days and weeks, which pflag's own does not:
// flags.Var((*durationFlag)(&term), ...).
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := timetext.ParseDuration(text)
	*d = durationFlag(parsed)
	if err == nil && parsed == 0 {
		// Zero would pass for a flag that was left out.
		return errors.New("must be more than zero")
	}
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

// pastFlag is an instantFlag that also takes a duration, for that long ago.
type pastFlag time.Time

func (p *pastFlag) Set(text string) error {
	if ago, err := timetext.ParseDuration(text); err == nil {
		*p = pastFlag(time.Now().Add(-ago))
		return nil
	}
	return (*instantFlag)(p).Set(text)
}

func (p *pastFlag) String() string { return (*instantFlag)(p).String() }

func (*pastFlag) Type() string { return "TIME" }
