package exec

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ssh"
	"github.com/napctl/napctl/providers"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

	// What OpenSSH says when it has run nothing. It exits with 255 for these, as for a connection that broke later.
	loginRefused = regexp.MustCompile(`Permission denied \(|Too many authentication failures`)
	notConnected = regexp.MustCompile(`ssh: connect to host|kex_exchange_identification|banner exchange`)
)

// destination returns the host that via means, and the options that tell ssh how to get there.
func destination(p *providers.SettingsParser) (host string, options []string) {
	options = []string{"-o", "ConnectTimeout=10"}
	if p.Has("ssh_config") {
		options = append(options, "-F", p.Get("ssh_config").Text)
	}
	if user := p.Get("via_user").Text; p.Has("via_user") {
		options = append(options, "-l", user)
		if !ssh.IsName(user) {
			p.Reject("via_user", "must be a user's name")
		}
	}
	host, attribute := p.Get("via").Text, "via"
	if p.Has("via_address") {
		// The default port is 0, which leaves the choice of port to ssh_config.
		address, isGood := p.Endpoint("via_address", 0)
		if !isGood {
			return "", nil
		}
		host, attribute = address.Host, "via_address"
		if address.Port != 0 {
			options = append(options, "-p", strconv.Itoa(int(address.Port)))
		}
	}
	if !ssh.IsName(host) {
		p.Reject(attribute, "must be a host's name, or else via_address must give one")
	}
	return host, options
}

func describeVia(p *providers.SettingsParser, info *fleet.DeviceInfo) {
	if !p.Has("via") {
		return
	}
	destination(p)
	if slices.Contains(p.Get("off_codes").IntList, ssh.FailureCode) {
		p.Reject("off_codes", "must not hold 255 with via, since ssh exits with that for any failure of its own")
	}
	if names := slices.Collect(maps.Keys(p.Get("env").SecretMap)); len(slices.DeleteFunc(names, variableName.MatchString)) > 0 {
		p.Reject("env", "must have names of letters, digits and underscores with via")
	}
	via := p.Get("via").Text
	info.Needs, info.Account = []string{via}, "ssh "+p.Get("via_user").Text+"@"+cmp.Or(p.Get("via_address").Text, via)
}

// overSSH turns a command into the one that runs it on the node that via names.
func overSSH(c process.Command, settings fleet.Settings) (process.Command, error) {
	p := providers.SettingsParser{Settings: settings}
	host, options := destination(&p)
	if err := p.Err(); err != nil {
		return c, err
	}
	if len(c.Env) > 0 {
		// The variables may be secret, so they go as the first line of the input, and not as arguments.
		line := `napctl_nl=$(printf '\nx'); napctl_nl=${napctl_nl%x}; export`
		for name, value := range c.Env {
			line += " " + name + "=" + strings.ReplaceAll(ssh.Quote(value.Reveal()), "\n", `'"$napctl_nl"'`)
		}
		c.Hidden = append(slices.Collect(maps.Values(c.Env)), c.Stdin)
		c.Args = append([]string{"sh", "-c", `IFS= read -r line && eval "$line" && exec "$@"`, "sh"}, c.Args...)
		c.Env, c.Stdin = nil, fleet.NewSecret(line+"\n"+c.Stdin.Reveal())
	}
	c.Args = ssh.Command(options, host, c.Args)
	return c, nil
}

// sshFailure returns an error if ssh has said that it never ran the command.
func sshFailure(err error) error {
	switch {
	case !ssh.Failed(err):
		return nil
	case loginRefused.MatchString(err.Error()):
		return fmt.Errorf("%w: %w", providers.ErrRefused, err)
	case ssh.IsLocalFault(err):
		return fmt.Errorf("%w: %w", providers.ErrUnreachable, fault.Mark(err, providers.ErrLocal))
	case notConnected.MatchString(err.Error()):
		return fmt.Errorf("%w: %w", providers.ErrUnreachable, err)
	default:
		return nil
	}
}
