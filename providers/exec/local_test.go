package exec_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

func TestWhichFailuresAreLocal(t *testing.T) {
	t.Parallel()
	sshd, garbled := peer.StartSSHD(t), filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(garbled, []byte("NoSuchOption yes\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	commands := func(args ...string) fleet.Settings {
		return testkit.With(running(""), fleet.Settings{"status": testkit.TextList(args...), "off": testkit.TextList(args...)})
	}
	over := func(config string, args ...string) fleet.Settings {
		return testkit.With(commands(args...), testkit.With(via(config), fleet.Settings{"via_address": testkit.Text("127.0.0.1")}))
	}
	for name, c := range map[string]struct {
		settings fleet.Settings
		isLocal  bool
	}{
		"a missing program":            {commands("./missing"), true},
		"a script's missing program":   {running("./missing"), true},
		"a file that is no program":    {running(os.DevNull), true},
		"a missing program over ssh":   {over(sshd.Config, "./missing"), true},
		"an unknown host key":          {over(sshd.NoHostKeyConfig, "true"), true},
		"an unknown key, without via":  {commands("ssh", "-F", sshd.NoHostKeyConfig, "-o", "StrictHostKeyChecking=yes", "head", "true"), true},
		"a missing ssh_config":         {over(garbled+"-missing", "true"), true},
		"a garbled ssh_config":         {over(garbled, "true"), true},
		"a command that fails":         {running("exit 1"), false},
		"a command that fails via ssh": {over(sshd.Config, "false"), false},
		"a refused login":              {over(sshd.WrongKeyConfig, "true"), false},
		"a closed port":                {testkit.With(over(sshd.Config, "true"), fleet.Settings{"via_address": testkit.Text("127.0.0.1:1")}), false},
	} {
		p, device := open(t, c.settings)
		_, readErr := p.Read(t.Context(), device)
		for _, err := range []error{readErr, p.Switch(t.Context(), device, fleet.Shutdown)} {
			if err == nil || errors.Is(err, providers.ErrLocal) != c.isLocal || errors.Is(err, providers.ErrUnconfirmed) {
				t.Errorf("%s: got %v, want ErrLocal to be %t", name, err, c.isLocal)
			}
		}
	}
}
