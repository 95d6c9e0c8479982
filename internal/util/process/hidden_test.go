package process

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
)

// ways runs a command in each way that there is.
func ways(t *testing.T, c Command) []error {
	_, err := Output(t.Context(), c, 1<<20)
	conn := struct {
		io.Reader
		io.Writer
	}{strings.NewReader(""), io.Discard}
	return []error{Run(t.Context(), c), err, Connect(t.Context(), c, conn)}
}

func TestHiddenVariablesReachOnlyACommandThatIsGivenThem(t *testing.T) {
	for _, name := range []string{"HIDDEN_TOKEN", "NAPCTL_VAR_token", "HIDDEN_TOKEN_NOT"} {
		t.Setenv(name, "inherited")
	}
	Hide([]string{"HIDDEN_TOKEN"}, nil)
	c := shell(t, `echo "<$HIDDEN_TOKEN|$NAPCTL_VAR_token|$HIDDEN_TOKEN_NOT>" >&2; exit 1`)
	for _, err := range ways(t, c) {
		if !strings.HasSuffix(err.Error(), "<||inherited>") {
			t.Errorf("got %v", err)
		}
	}
	c.Env = map[string]fleet.Secret{"HIDDEN_TOKEN": fleet.NewSecret("given")}
	c.Args[2] = `echo $HIDDEN_TOKEN`
	if got, err := Output(t.Context(), c, 1<<20); !bytes.Equal(got, []byte("given\n")) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHiddenTextsShowInNoError(t *testing.T) {
	// Hide lasts for the process, so the text is no longer than the secrets of the other tests.
	Hide(nil, []string{"Zq7x", "1"})
	for _, err := range ways(t, shell(t, "echo outlet 1 refuses Zq7x >&2; exit 2")) {
		if !strings.HasSuffix(err.Error(), "outlet 1 refuses (sensitive)") {
			t.Errorf("got %v", err)
		}
	}
}

func TestNoCommandRunsWithoutItsSecret(t *testing.T) {
	lost := fleet.LostSecret("the file is missing")
	withEnv, withStdin := shell(t, ": >ran"), shell(t, ": >ran")
	withEnv.Env, withStdin.Stdin = map[string]fleet.Secret{"TOKEN": lost}, lost
	for _, c := range []Command{withEnv, withStdin} {
		for _, err := range ways(t, c) {
			if !errors.Is(err, ErrNotRun) || !errors.Is(err, fleet.ErrSecretLost) {
				t.Errorf("got %v", err)
			}
		}
		if files, _ := os.ReadDir(c.Dir); len(files) > 0 {
			t.Error("the command ran")
		}
	}
}
