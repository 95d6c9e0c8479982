package server

import (
	"context"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
)

func getCaps(c *call) (any, error) {
	o, err := observe.LastReadings(c.Context(), c.site)
	if err != nil {
		return nil, err
	}
	return views.NewStatus(c.site.Config, o, true).CapsDocument(), nil
}

type capRequest struct {
	// Watts is a pointer, since a missing number must not pass for a cap of 0 W.
	Watts  *float64  `json:"watts"`
	Nodes  *string   `json:"nodes,omitempty"`
	From   time.Time `json:"from,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	Reason words     `json:"reason"`
	DryRun bool      `json:"dry_run"`
}

func setCap(c *call, body capRequest) (any, error) {
	if body.Watts == nil || *body.Watts < 0 || *body.Watts > config.MaxCapWatts {
		return nil, malformed("watts is a number from 0 to %d", int(config.MaxCapWatts))
	}
	request := ledger.CapRequest{Watts: fleet.FromWatts(*body.Watts), From: body.From, Until: body.Until, Reason: string(body.Reason)}
	if body.Nodes != nil && *body.Nodes == "" {
		return nil, malformed("nodes is empty; name some, or leave it out for the whole site")
	} else if body.Nodes != nil {
		request.Lists = []string{*body.Nodes}
	}
	return c.service.Cap(c.Context(), request, body.DryRun)
}

func uncap(c *call, body ledger.UncapRequest) (any, error) {
	if !body.IsValid() {
		return nil, malformed("give exactly one of ids, all, only and lowered")
	}
	return c.service.Uncap(c.Context(), body)
}

// Cap implements api.Service.
func (c *Client) Cap(ctx context.Context, r ledger.CapRequest, isDryRun bool) (views.CapPreview, error) {
	body := capRequest{Watts: new(r.Watts.Watts()), From: r.From, Until: r.Until, Reason: words(r.Reason), DryRun: isDryRun}
	if len(r.Lists) > 0 {
		body.Nodes = new(joined(r.Lists))
	}
	return send[views.CapPreview](ctx, c, "POST /v1/caps", body)
}

// Uncap implements api.Service.
func (c *Client) Uncap(ctx context.Context, request ledger.UncapRequest) (views.Uncapped, error) {
	return send[views.Uncapped](ctx, c, "POST /v1/uncap", request)
}
