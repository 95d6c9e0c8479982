package ipmi

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/endpoint"
)

const (
	defaultPort      = 623
	maxUsernameBytes = 16
	maxPasswordBytes = 20
)

var attributes = []fleet.Attribute{
	{Name: "address", Type: fleet.TypeText, Required: true},
	{Name: "username", Type: fleet.TypeSecret, Required: true},
	{Name: "password", Type: fleet.TypeSecret, Required: true},
	{Name: "cipher_suite", Type: fleet.TypeInt},
	{Name: "privilege", Type: fleet.TypeText},
	{Name: "timeout", Type: fleet.TypeDuration},
}

// cipherSuite is a set of algorithms. Each one here signs, and encrypts with AES.
type cipherSuite struct {
	id        uint8
	auth      types.AuthAlg
	integrity types.IntegrityAlg
}

var (
	suite17 = cipherSuite{17, types.AuthAlg_HMAC_SHA256, types.IntegrityAlg_HMAC_SHA256_128}
	suite3  = cipherSuite{3, types.AuthAlg_HMAC_SHA1, types.IntegrityAlg_HMAC_SHA1_96}
)

// target is a BMC and the way into it.
type target struct {
	endpoint           endpoint.Endpoint
	username, password fleet.Secret
	// suites are tried in order.
	suites    []cipherSuite
	privilege types.PrivilegeLevel
	timeout   time.Duration
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{
		Identity:   t.endpoint.Identity(),
		Account:    t.endpoint.Identity(),
		Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut},
	}, nil
}

func parseTarget(settings fleet.Settings) (target, error) {
	t := target{username: settings.Get("username").Secret, password: settings.Get("password").Secret}
	var addressErr, timeoutErr, suiteErr, privilegeErr error
	t.endpoint, addressErr = endpoint.Address(settings, defaultPort)
	t.timeout, timeoutErr = endpoint.Timeout(settings)
	t.suites, suiteErr = parseSuites(settings)
	t.privilege, privilegeErr = parsePrivilege(settings)
	return t, errors.Join(addressErr, timeoutErr, suiteErr, privilegeErr,
		checkLength("username", t.username, maxUsernameBytes),
		checkLength("password", t.password, maxPasswordBytes))
}

func checkLength(attribute string, secret fleet.Secret, limit int) error {
	if len(secret.Reveal()) <= limit {
		return nil
	}
	return &fleet.SettingError{Attribute: attribute, Problem: fmt.Sprintf(
		"is longer than the %d bytes that IPMI allows; if the BMC cut it short when it was set, give only the first %[1]d", limit)}
}

func parseSuites(settings fleet.Settings) ([]cipherSuite, error) {
	suites := []cipherSuite{suite17, suite3}
	if !settings.Has("cipher_suite") {
		return suites, nil
	}
	for _, suite := range suites {
		if int(suite.id) == settings.Get("cipher_suite").Int {
			return []cipherSuite{suite}, nil
		}
	}
	return nil, &fleet.SettingError{Attribute: "cipher_suite", Problem: "must be 17 or 3; leave it out to try both"}
}

func parsePrivilege(settings fleet.Settings) (types.PrivilegeLevel, error) {
	switch strings.ToLower(settings.Get("privilege").Text) {
	case "", "operator":
		// The least that may switch power, so it suits an account of either level.
		return types.PrivilegeLevelOperator, nil
	case "administrator", "admin":
		return types.PrivilegeLevelAdministrator, nil
	}
	return 0, &fleet.SettingError{Attribute: "privilege", Problem: `must be "operator" or "administrator"`}
}
