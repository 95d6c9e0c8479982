package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestTimeFlags(t *testing.T) {
	var (
		term time.Duration
		at   time.Time
	)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Var((*durationFlag)(&term), "for", "")
	flags.Var((*instantFlag)(&at), "at", "")
	if usage := flags.FlagUsages(); strings.Contains(usage, "default") {
		t.Errorf("help shows a default:\n%s", usage)
	}
	if err := flags.Parse([]string{"--for=2d", "--at=2027-03-28 03:30+02:00"}); err != nil {
		t.Fatal(err)
	}
	if term != 48*time.Hour || !at.Equal(time.Date(2027, 3, 28, 1, 30, 0, 0, time.UTC)) {
		t.Errorf("got %s and %s", term, at)
	}
	for arg, cause := range map[string]string{"--for=5": "must have a unit", "--at=01/02/2027": "must have its year first"} {
		if err := flags.Parse([]string{arg}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", arg, err, cause)
		}
	}
}
