package exec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/process"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/endpoint"
)

// sshOptions come before the user's configuration, which therefore cannot undo them.
var sshOptions = []string{
	"-T", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes", "-o", "ConnectTimeout=10",
	// A host that loses power closes no connection.
	"-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3",
}

var (
	plainWord    = regexp.MustCompile(`^[\w./:,+@-]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// ssh hands the host and the user to a shell in a ProxyCommand.
	plainName = regexp.MustCompile(`^[\w:][\w.:@%-]*$`)

	// What OpenSSH says when it has run nothing. It exits with 255 for these, as for a connection that broke later.
	loginRefused = regexp.MustCompile(`Permission denied \(|Too many authentication failures`)
	notConnected = regexp.MustCompile(`ssh: connect to host|Could not resolve hostname|Host key verification failed|` +
		`kex_exchange_identification|banner exchange|Unable to negotiate|Can't open user config|bad configuration options`)
)

// destination returns the arguments that tell ssh where to go.
func destination(settings fleet.Settings) (args []string, err error) {
	if settings.Has("ssh_config") {
		args = append(args, "-F", settings.Get("ssh_config").Text)
	}
	if user := settings.Get("via_user").Text; settings.Has("via_user") {
		if args = append(args, "-l", user); !plainName.MatchString(user) {
			return nil, &fleet.SettingError{Attribute: "via_user", Problem: "must be a user's name"}
		}
	}
	host, attribute := settings.Get("via").Text, "via"
	if settings.Has("via_address") {
		// No port is as good as one that is out of range, since ssh_config may then name one.
		address, err := endpoint.Address(fleet.Settings{"address": settings["via_address"]}, 0)
		if fault, isFault := errors.AsType[*fleet.SettingError](err); isFault {
			return nil, &fleet.SettingError{Attribute: "via_address", Problem: fault.Problem}
		}
		if host, attribute = address.Host, "via_address"; address.Port != 0 {
			args = append(args, "-p", strconv.Itoa(int(address.Port)))
		}
	}
	if !plainName.MatchString(host) {
		return nil, &fleet.SettingError{Attribute: attribute, Problem: "must be a host's name, or else via_address must give one"}
	}
	return append(args, "--", host), nil
}

func describeVia(settings fleet.Settings, info *fleet.DeviceInfo, fault func(attribute, problem string)) {
	if !settings.Has("via") {
		return
	}
	if _, err := destination(settings); err != nil {
		setting, _ := errors.AsType[*fleet.SettingError](err)
		fault(setting.Attribute, setting.Problem)
	}
	if slices.Contains(settings.Get("off_codes").IntList, connectionLostCode) {
		fault("off_codes", "must not hold 255 with via, since ssh exits with that for any failure of its own")
	}
	if !allMatch(settings.Get("env").SecretMap, variableName) {
		fault("env", "must have names of letters, digits and underscores with via")
	}
	via := settings.Get("via").Text
	info.Needs, info.Account = []string{via}, "ssh "+settings.Get("via_user").Text+"@"+cmp.Or(settings.Get("via_address").Text, via)
}

func allMatch(env map[string]fleet.Secret, pattern *regexp.Regexp) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(env)), func(name string) bool { return !pattern.MatchString(name) })
}

// overSSH turns a command into the one that runs it on the node that via names.
func overSSH(c process.Command, settings fleet.Settings) (process.Command, error) {
	where, err := destination(settings)
	if err != nil {
		return c, err
	}
	if len(c.Env) > 0 {
		// The variables may be secret, so they go as the first line of the input, and not as arguments.
		line := `napctl_nl=$(printf '\nx'); napctl_nl=${napctl_nl%x}; export`
		for name, value := range c.Env {
			line += " " + name + "=" + strings.ReplaceAll(quote(value.Reveal()), "\n", `'"$napctl_nl"'`)
		}
		c.Hidden = append(slices.Collect(maps.Values(c.Env)), c.Stdin)
		c.Args = append([]string{"sh", "-c", `IFS= read -r line && eval "$line" && exec "$@"`, "sh"}, c.Args...)
		c.Env, c.Stdin = nil, fleet.NewSecret(line+"\n"+c.Stdin.Reveal())
	}
	words := make([]string, len(c.Args))
	for i, arg := range c.Args {
		words[i] = quote(arg)
	}
	c.Args = slices.Concat([]string{"ssh"}, sshOptions, where, []string{strings.Join(words, " ")})
	return c, nil
}

// quote leaves a plain word bare, for the shells of switches and the like.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// sshFailure returns an error if ssh has said that it never ran the command.
func sshFailure(err error) error {
	switch exit, exited := errors.AsType[*process.ExitError](err); {
	case !exited || exit.Code != connectionLostCode:
		return nil
	case loginRefused.MatchString(err.Error()):
		return fmt.Errorf("%w: %w", providers.ErrRefused, err)
	case notConnected.MatchString(err.Error()):
		return fmt.Errorf("%w: %w", providers.ErrUnreachable, err)
	default:
		return nil
	}
}
