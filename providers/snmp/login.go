package snmp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gosnmp/gosnmp"
)

const (
	// gosnmp writes a community's length in one byte.
	maxCommunityBytes = 127
	// These two are the user-based security model's own.
	maxNameBytes     = 32
	minPasswordBytes = 8
)

var (
	versions = map[string]gosnmp.SnmpVersion{
		"1": gosnmp.Version1, "2": gosnmp.Version2c, "2c": gosnmp.Version2c, "3": gosnmp.Version3,
	}
	securityLevels = map[string]gosnmp.SnmpV3MsgFlags{
		"noAuthNoPriv": gosnmp.NoAuthNoPriv, "authNoPriv": gosnmp.AuthNoPriv, "authPriv": gosnmp.AuthPriv,
	}
	authProtocols = map[string]gosnmp.SnmpV3AuthProtocol{
		"MD5": gosnmp.MD5, "SHA": gosnmp.SHA, "SHA-1": gosnmp.SHA, "SHA-224": gosnmp.SHA224,
		"SHA-256": gosnmp.SHA256, "SHA-384": gosnmp.SHA384, "SHA-512": gosnmp.SHA512,
	}
	privProtocols = map[string]gosnmp.SnmpV3PrivProtocol{
		"DES": gosnmp.DES, "AES": gosnmp.AES, "AES-128": gosnmp.AES, "AES-192": gosnmp.AES192,
		"AES-256": gosnmp.AES256, "AES-192-C": gosnmp.AES192C, "AES-256-C": gosnmp.AES256C,
	}
	dropSeparators = strings.NewReplacer("-", "", "_", "", " ", "")
)

// login is a community or a version 3 user. It holds its secrets as plain text
// so that equal logins compare equal, and must never be printed.
type login struct {
	version   gosnmp.SnmpVersion
	community string

	username, contextName      string
	level                      gosnmp.SnmpV3MsgFlags
	authProtocol               gosnmp.SnmpV3AuthProtocol
	privProtocol               gosnmp.SnmpV3PrivProtocol
	authPassword, privPassword string
}

// client returns a library client with this login, and no connection.
func (l login) client() *gosnmp.GoSNMP {
	client := &gosnmp.GoSNMP{Version: l.version, Community: l.community}
	if l.version == gosnmp.Version3 {
		client.SecurityModel, client.MsgFlags, client.ContextName = gosnmp.UserSecurityModel, l.level, l.contextName
		client.SecurityParameters = &gosnmp.UsmSecurityParameters{
			UserName:               l.username,
			AuthenticationProtocol: l.authProtocol, AuthenticationPassphrase: l.authPassword,
			PrivacyProtocol: l.privProtocol, PrivacyPassphrase: l.privPassword,
		}
	}
	return client
}

// login ignores the credentials of other versions, which a provider block may
// hold for other PDUs.
func (p *parser) login() login {
	version, ok := p.version()
	switch {
	case !ok:
		return login{}
	case version == gosnmp.Version3:
		return p.user()
	}
	// Without its context, the same OID is another device's outlet.
	p.forbid([]string{"context_name"}, `needs version = "3"`)
	return login{version: version, community: p.secret("community", 1, maxCommunityBytes, "for version "+version.String())}
}

func (p *parser) version() (gosnmp.SnmpVersion, bool) {
	switch {
	case p.Has("version"):
		text := strings.TrimPrefix(strings.TrimPrefix(normalize(p.Get("version").Text), "snmp"), "v")
		version, ok := versions[text]
		if !ok {
			p.Reject("version", `must be "1", "2c" or "3"`)
		}
		return version, ok
	case p.Has("username") && p.Has("community"):
		p.Reject("version", `must be set to choose between community ("1" or "2c") and username ("3")`)
		return 0, false
	case p.Has("username"):
		return gosnmp.Version3, true
	}
	return gosnmp.Version2c, true
}

func (p *parser) user() login {
	l := login{
		version:      gosnmp.Version3,
		username:     p.secret("username", 1, maxNameBytes, "for version 3"),
		contextName:  p.Get("context_name").Text,
		authProtocol: gosnmp.NoAuth,
		privProtocol: gosnmp.NoPriv,
	}
	if len(l.contextName) > maxNameBytes {
		p.Reject("context_name", fmt.Sprintf("must be at most %d bytes long", maxNameBytes))
	}
	// A protocol without its password is a fault, and not a lower level.
	implied := gosnmp.NoAuthNoPriv
	if p.Has("priv_password") || p.Has("priv_protocol") {
		implied = gosnmp.AuthPriv
	} else if p.Has("auth_password") || p.Has("auth_protocol") {
		implied = gosnmp.AuthNoPriv
	}
	const maxPasswordBytes = 1024
	l.level = choice(p, "security_level", securityLevels, implied)
	if l.level != gosnmp.NoAuthNoPriv {
		l.authProtocol = choice(p, "auth_protocol", authProtocols, gosnmp.SHA)
		l.authPassword = p.secret("auth_password", minPasswordBytes, maxPasswordBytes, "for the security levels authNoPriv and authPriv")
	}
	if l.level == gosnmp.AuthPriv {
		l.privProtocol = choice(p, "priv_protocol", privProtocols, gosnmp.AES)
		l.privPassword = p.secret("priv_password", minPasswordBytes, maxPasswordBytes, "for the security level authPriv")
	}
	return l
}

func (p *parser) secret(attribute string, least, most int, when string) string {
	text := p.Get(attribute).Secret.Reveal()
	switch {
	case p.Get(attribute).Secret.Err() != nil: // Not a fault of the block. Each call fails of it.
	case text == "":
		p.Reject(attribute, "must be set "+when)
	case len(text) < least:
		p.Reject(attribute, fmt.Sprintf("must be at least %d bytes long", least))
	case len(text) > most:
		p.Reject(attribute, fmt.Sprintf("must be at most %d bytes long", most))
	}
	return text
}

// choice reads one of the named options, whatever its case and hyphens.
func choice[T any](p *parser, attribute string, options map[string]T, unset T) T {
	if !p.Has(attribute) {
		return unset
	}
	for name, option := range options {
		if normalize(name) == normalize(p.Get(attribute).Text) {
			return option
		}
	}
	p.Reject(attribute, "must be one of "+strings.Join(slices.Sorted(maps.Keys(options)), ", "))
	return unset
}

func normalize(name string) string { return strings.ToLower(dropSeparators.Replace(name)) }
