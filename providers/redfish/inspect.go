package redfish

import (
	"context"
	"crypto/tls"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// certificateNotice is how long before its end a certificate is warned of.
const certificateNotice = 30 * 24 * time.Hour

func (p *provider) Inspect(ctx context.Context, device fleet.Device) (found providers.Inspection, err error) {
	err = p.withSystem(ctx, device, func(c *client, s *system) error {
		found.Add("system", c.Quote(s.url))
		found.Add("model", c.Quote(string(s.Manufacturer+" "+s.Model)))
		found.Add("BIOS", c.Quote(string(s.BiosVersion)))
		c.describeConnection(&found)
		if err := c.describeResets(ctx, s, device, &found); err != nil {
			return err
		}
		var manager struct{ Model, FirmwareVersion string }
		if len(s.Links.ManagedBy) > 0 && c.get(ctx, s.Links.ManagedBy[0].URL, &manager) == nil {
			found.Add("firmware", c.Quote(manager.Model+" "+manager.FirmwareVersion))
		}
		return nil
	})
	return found, err
}

func (c *client) describeConnection(found *providers.Inspection) {
	if c.credentials.Get("X-Auth-Token") != "" {
		found.Add("login", "a session for each call, since basic authentication is off")
	}
	if c.tls == nil {
		found.Add("TLS", "none")
		return
	}
	found.Add("TLS", tls.VersionName(c.tls.Version)+", "+tls.CipherSuiteName(c.tls.CipherSuite))
	if end := c.tls.PeerCertificates[0].NotAfter; len(c.tls.VerifiedChains) > 0 && time.Until(end) < certificateNotice {
		found.Warnf("its certificate ends on %s, and every call will fail from then on; renew it", end.Format(time.DateOnly))
	}
}

func (c *client) describeResets(ctx context.Context, s *system, device fleet.Device, found *providers.Inspection) error {
	if err := c.checkAction(s); err != nil && len(device.Operations) > 0 {
		found.Warnf("a start or a stop will fail: %v", err)
		return nil
	}
	offered, err := c.resetTypesOf(ctx, s.Actions.Reset, "")
	if err != nil {
		return err
	}
	found.Add("reset types", c.Quote(strings.Join(offered, ", ")))
	var chosen []string
	for _, op := range device.Operations {
		if resetType, err := c.chooseResetType(offered, op); err != nil {
			found.Warnf("%s will fail: %v", map[fleet.Operation]string{fleet.PowerOn: "a start", fleet.Shutdown: "a shutdown", fleet.Cut: "a cut"}[op], err)
		} else {
			chosen = append(chosen, resetType+" for "+string(op))
		}
	}
	found.Add("napctl sends", strings.Join(chosen, ", "))
	return nil
}
