package ipmi

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const (
	defaultPort      = 623
	defaultTimeout   = 5 * time.Second
	maxUsernameBytes = 16
	maxPasswordBytes = 20
	maxKeyBytes      = 20
)

var attributes = []fleet.Attribute{
	{Name: "address", Type: fleet.TypeText, Required: true},
	{Name: "username", Type: fleet.TypeSecret, Required: true},
	{Name: "password", Type: fleet.TypeSecret, Required: true},
	{Name: "bmc_key", Type: fleet.TypeSecret},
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

// target is a BMC and the way into it. Equal targets compare equal.
type target struct {
	endpoint providers.Endpoint
	// These three are secret. key is Kg.
	username, password, key string
	// suite and privilege are zero if they are left to napctl.
	suite     cipherSuite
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
		Host:       t.endpoint.IdentityHost(),
		Account:    t.endpoint.Identity(),
		Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut},
		Idempotent: true,
	}, nil
}

func parseTarget(settings fleet.Settings) (target, error) {
	p := providers.SettingsParser{Settings: settings}
	address, _ := p.Endpoint("address", defaultPort)
	t := target{
		endpoint: address, timeout: p.Duration("timeout", defaultTimeout), suite: parseSuite(&p), privilege: parsePrivilege(&p),
		username: parseSecret(&p, "username", maxUsernameBytes), password: parseSecret(&p, "password", maxPasswordBytes), key: parseKey(&p),
	}
	return t, p.Err()
}

func parseSecret(p *providers.SettingsParser, attribute string, limit int) string {
	secret := p.Get(attribute).Secret.Reveal()
	if len(secret) > limit {
		p.Reject(attribute, fmt.Sprintf(
			"is longer than the %d bytes that IPMI allows; if the BMC cut it short when it was set, give only the first %[1]d", limit))
	}
	return secret
}

func parseKey(p *providers.SettingsParser) string {
	key := p.Get("bmc_key").Secret.Reveal()
	var err error
	if digits, isHex := strings.CutPrefix(strings.ToLower(key), "0x"); isHex {
		var decoded []byte
		decoded, err = hex.DecodeString(digits)
		key = string(decoded)
	}
	if err != nil || len(key) > maxKeyBytes {
		p.Reject("bmc_key", `must be text of at most 20 bytes, or "0x" and at most 20 pairs of hexadecimal digits`)
	}
	return key
}

func parseSuite(p *providers.SettingsParser) cipherSuite {
	for _, suite := range []cipherSuite{suite17, suite3} {
		if int(suite.id) == p.Get("cipher_suite").Int {
			return suite
		}
	}
	if p.Has("cipher_suite") {
		p.Reject("cipher_suite", "must be 17 or 3; leave it out to try both")
	}
	return cipherSuite{}
}

func parsePrivilege(p *providers.SettingsParser) types.PrivilegeLevel {
	switch strings.ToLower(p.Get("privilege").Text) {
	case "":
		return 0
	case "operator":
		return types.PrivilegeLevelOperator
	case "administrator", "admin":
		return types.PrivilegeLevelAdministrator
	}
	p.Reject("privilege", `must be "operator" or "administrator"`)
	return 0
}
