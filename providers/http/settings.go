package http

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/jsonpath"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

const defaultTimeout = 5 * time.Second

var (
	requestNames = []string{"status", "watts", "on", "shutdown", "off"}
	// requestFor has "off" for the cut, since a plug's off takes the power away.
	requestFor = map[fleet.Operation]string{fleet.PowerOn: "on", fleet.Shutdown: "shutdown", fleet.Cut: "off"}

	requestLine = regexp.MustCompile(`^(?:(GET|POST|PUT|PATCH|DELETE) +)?([/?][^#]*)?$`)
	// credential matches a parameter of a query or a form, or a member of a JSON body, whose value is no placeholder.
	credential = regexp.MustCompile(`(?i)(?:^|[?&;"])(pass|password|passwd|pwd?|secret|(?:access_|auth_|api_)?token|(?:api|auth)[_-]?key)(?:=|"\s*:\s*")[^{]`)
	// placeholder stands for one of secrets.
	placeholder = regexp.MustCompile(`\{([A-Za-z_]\w*)\}`)
)

func attributes() []fleet.Attribute {
	all := []fleet.Attribute{
		{Name: "url", Type: fleet.TypeText, Required: true},
		{Name: "state_path", Type: fleet.TypeText},
		{Name: "state_on", Type: fleet.TypeTextList},
		{Name: "state_off", Type: fleet.TypeTextList},
		{Name: "watts_path", Type: fleet.TypeText},
		{Name: "username", Type: fleet.TypeSecret},
		{Name: "password", Type: fleet.TypeSecret},
		{Name: "headers", Type: fleet.TypeSecretMap},
		{Name: "secrets", Type: fleet.TypeSecretMap},
		{Name: "timeout", Type: fleet.TypeDuration},
	}
	for _, name := range requestNames {
		all = append(all, fleet.Attribute{Name: name, Type: fleet.TypeText}, fleet.Attribute{Name: name + "_body", Type: fleet.TypeText})
	}
	return append(all, httpdevice.TrustAttributes...)
}

// request is a request as the configuration has it: with placeholders, and without secrets.
type request struct{ method, path, query, body string }

func (r request) String() string { return strings.TrimSuffix(r.method+" "+r.path+"?"+r.query, "?") }

// target is a device and the requests that it takes.
type target struct {
	fleet.Settings
	// origin has only the scheme and the host.
	origin   url.URL
	endpoint providers.Endpoint
	// requests has those that are set, by attribute.
	requests             map[string]request
	statePath, wattsPath jsonpath.Path
	stateOn, stateOff    []string
	trust                httpdevice.Trust
	timeout              time.Duration
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	info := fleet.DeviceInfo{
		Host: t.endpoint.IdentityHost(), Account: t.endpoint.Identity(), SendOnly: !t.Has("status"),
		// A device with only one request may treat it as the press of a button, which toggles the power.
		Idempotent: t.Has("on") && (t.Has("off") || t.Has("shutdown")),
	}
	if t.Has("status") {
		info.StatusSource = strings.TrimSuffix(t.location(t.requests["status"])+" at "+strings.Join(t.statePath, "."), " at ")
	}
	// The identity is that of the request that does most harm.
	if r := cmp.Or(t.requests["off"], t.requests["shutdown"], t.requests["on"]); r != (request{}) {
		info.Identity = t.location(r)
	} else {
		info.Identity = info.StatusSource
	}
	every := []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut}
	info.Operations = collect.Filter(every, func(op fleet.Operation) bool { return t.Has(requestFor[op]) })
	return info, nil
}

// location names the relay that a request goes to. One address may have several relays.
func (t target) location(r request) string {
	parameters := strings.Split(r.query, "&")
	slices.Sort(parameters)
	place := strings.TrimSuffix(t.endpoint.Identity()+r.path+"?"+strings.Join(parameters, "&"), "?")
	if r.body != "" {
		place += fmt.Sprintf(" with body %.4x", sha256.Sum256([]byte(strings.Join(strings.Fields(r.body), ""))))
	}
	return place
}

// parser adds what only this provider reads.
type parser struct{ providers.SettingsParser }

func parseTarget(settings fleet.Settings) (target, error) {
	p := parser{providers.SettingsParser{Settings: settings}}
	t := target{
		Settings: settings, requests: map[string]request{}, statePath: p.path("state_path"), wattsPath: p.path("watts_path"),
		stateOn: p.values("state_on", "true", "on", "1"), stateOff: p.values("state_off", "false", "off", "0"),
		trust: httpdevice.ParseTrust(&p.SettingsParser), timeout: p.Duration("timeout", defaultTimeout),
	}
	var basePath string
	t.origin, basePath, t.endpoint = p.base()
	for _, name := range requestNames {
		if !p.Has(name) {
			p.forbid(name+"_body", name)
			continue
		}
		r := p.request(name, basePath)
		for _, other := range requestNames {
			// A read would switch the device, or one request would have to toggle it.
			if earlier, isSet := t.requests[other]; isSet && earlier == r && name != "watts" {
				p.Reject(name, "must differ from "+other+": each request must set or read the power, and none may toggle it")
			}
		}
		t.requests[name] = r
	}
	if !p.Has("status") {
		p.forbid("state_path", "status")
		if !p.Has("watts") {
			p.forbid("watts_path", "watts or status")
		}
		if !slices.ContainsFunc([]string{"on", "shutdown", "off"}, p.Has) {
			p.Reject("status", "must be set, or else on, off or shutdown")
		}
	}
	if slices.ContainsFunc(t.stateOff, func(value string) bool { return containsFold(t.stateOn, value) }) {
		p.Reject("state_off", "must share no value with state_on")
	}
	p.checkCredentials()
	return t, p.Err()
}

func containsFold(values []string, value string) bool {
	return slices.ContainsFunc(values, func(other string) bool { return strings.EqualFold(other, value) })
}

func (p *parser) forbid(attribute, lacking string) {
	if p.Has(attribute) {
		p.Reject(attribute, "is of no use without "+lacking)
	}
}

// base parses the url attribute. Its messages never quote the URL, which may hold a password by mistake.
func (p *parser) base() (origin url.URL, path string, _ providers.Endpoint) {
	u, err := url.Parse(strings.TrimSpace(p.Get("url").Text))
	switch {
	case err != nil || httpdevice.DefaultPorts[u.Scheme] == 0 || u.Host == "":
		p.Reject("url", `must begin with http:// or https:// and a host, as in "http://192.0.2.9"`)
	case u.User != nil:
		p.Reject("url", "must hold no login, since it is shown and stored; set username and password")
	case u.RawQuery != "" || u.Fragment != "":
		p.Reject("url", `must end before any "?" or "#"; write the query into status, on and off`)
	default:
		address, err := providers.ParseEndpoint(u.Host, httpdevice.DefaultPorts[u.Scheme])
		if err != nil {
			p.Reject("url", "has a host that "+err.Error())
		}
		p.checkPlaceholders("url")
		return url.URL{Scheme: u.Scheme, Host: u.Host}, cmp.Or(u.RawPath, u.EscapedPath()), address
	}
	return url.URL{}, "", providers.Endpoint{}
}

func (p *parser) request(name, basePath string) request {
	r := request{method: "GET", body: p.Get(name + "_body").Text}
	if r.body != "" {
		r.method = "POST"
	}
	for _, attribute := range []string{name, name + "_body"} {
		if found := credential.FindStringSubmatch(p.Get(attribute).Text); found != nil {
			p.Reject(attribute, fmt.Sprintf(`must not hold the value of %q, since it is shown and stored; write {%[1]s} there, and set secrets = { %[1]s = ... }`, found[1]))
		}
		p.checkPlaceholders(attribute)
	}
	if parts := requestLine.FindStringSubmatch(strings.TrimSpace(p.Get(name).Text)); parts != nil && parts[2] != "" {
		path, query, _ := strings.Cut(strings.ReplaceAll(parts[2], " ", "%20"), "?")
		if path != "" {
			path = strings.TrimSuffix(basePath, "/") + path
		}
		r.method, r.path, r.query = cmp.Or(parts[1], r.method), cmp.Or(path, basePath, "/"), query
		if _, err := url.Parse("//host" + r.path + "?" + r.query); err == nil {
			return r
		}
	}
	p.Reject(name, `must be what follows url, with or without a method before it, as in "/relay/0?turn=on" or "PUT /outlets/1"`)
	r.method = name // So that it differs from every other.
	return r
}

// checkPlaceholders rejects a placeholder that secrets does not define. It accepts any placeholder if secrets is set but empty,
// which is how a configuration that is loaded without its secrets looks.
func (p *parser) checkPlaceholders(attribute string) {
	secrets := p.Get("secrets").SecretMap
	for _, found := range placeholder.FindAllStringSubmatch(p.Get(attribute).Text, -1) {
		if _, isSet := secrets[found[1]]; !isSet && (len(secrets) > 0 || !p.Has("secrets")) {
			p.Reject(attribute, fmt.Sprintf("has %s, so secrets must have a %s", found[0], found[1]))
		}
	}
}

func (p *parser) path(attribute string) jsonpath.Path {
	if !p.Has(attribute) {
		return nil
	}
	path, err := jsonpath.Parse(p.Get(attribute).Text)
	if err != nil {
		p.Reject(attribute, err.Error())
	}
	return path
}

func (p *parser) values(attribute string, defaults ...string) []string {
	if !p.Has(attribute) {
		return defaults
	}
	values := p.Get(attribute).TextList
	if len(values) == 0 || slices.Contains(values, "") {
		p.Reject(attribute, "must list values that are not empty, since a blank answer says nothing")
	}
	return values
}

func (p *parser) checkCredentials() {
	for _, attribute := range []string{"username", "password"} {
		if !p.Has(attribute) && (p.Has("username") || p.Has("password")) {
			p.Reject(attribute, `must be set too; Shelly's and Tasmota's user name is "admin"`)
		}
	}
	for name, value := range p.Get("headers").SecretMap {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value.Reveal()) {
			p.Reject("headers", "must have names with no space or colon, and values of one line")
			return
		}
	}
}
