package snmp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// LoginAttributes returns those of the provider's attributes that say how to log in to an agent.
func LoginAttributes() []fleet.Attribute {
	var all []fleet.Attribute
	for _, name := range []string{"version", "security_level", "auth_protocol", "priv_protocol", "context_name"} {
		all = append(all, fleet.Attribute{Name: name, Type: fleet.TypeText})
	}
	for _, name := range []string{"community", "username", "auth_password", "priv_password"} {
		all = append(all, fleet.Attribute{Name: name, Type: fleet.TypeSecret})
	}
	return all
}

// CheckLogin returns a *fleet.SettingError for each fault in the values of the LoginAttributes, joined with errors.Join.
func CheckLogin(settings fleet.Settings) error {
	p := parser{providers.SettingsParser{Settings: settings}}
	p.login()
	return p.Err()
}

// Get reads one value from any agent, as text. login has the values of the LoginAttributes.
func Get(ctx context.Context, address, oid string, login fleet.Settings, timeout time.Duration) (string, error) {
	if err := login.Err(); err != nil {
		return "", err
	}
	p := parser{providers.SettingsParser{Settings: fleet.Settings{"snmp": {Text: address}, "oid": {Text: oid}}}}
	maps.Copy(p.Settings, login)
	endpoint, _ := p.Endpoint("snmp", defaultPort)
	key, oid := agentKey{endpoint, p.login()}, p.oid("oid")
	if err := p.Err(); err != nil {
		return "", err
	}
	variable, err := newAgent(key, semaphore.NewWeighted(1)).read(ctx, oid, timeout)
	if errors.Is(err, providers.ErrNoTarget) {
		return "", errors.New("the agent has no such OID, or the login may not see it")
	} else if err != nil {
		return "", err
	}
	if text, isText := variable.Value.([]byte); isText {
		return string(text), nil
	}
	return fmt.Sprint(variable.Value), nil
}
