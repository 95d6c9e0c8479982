package redfish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const (
	// pushButton toggles, so it is sent only from a state that is certain.
	pushButton = "PushPowerButton"

	taskLooks = 4
	taskPause = 250 * time.Millisecond
)

type resetAction struct {
	Target  string
	Allowed []string `json:"ResetType@Redfish.AllowableValues"`
	Info    string   `json:"@Redfish.ActionInfo"`
}

// isDone reports whether op has nothing to add to the state. A cut has, to a shutdown under way.
func isDone(op fleet.Operation, state providers.State) bool {
	if op == fleet.PowerOn {
		return state == providers.On || state == providers.Starting
	}
	return state == providers.Off || op == fleet.Shutdown && state == providers.Stopping
}

func (c *client) reset(ctx context.Context, s *system, op fleet.Operation) error {
	resetType, action, state := c.resetTypes[op], s.Actions.Reset, s.state()
	switch {
	case isDone(op, state):
		return nil
	case action.Target == "":
		return errors.New("the system has no reset action")
	case resetType == pushButton && state != providers.On && state != providers.Off:
		return fmt.Errorf("its PowerState is %q, so the button could switch it either way", c.clean(s.PowerState))
	case s.hasSiblings && !c.isBelow(action.Target, s.url):
		return fmt.Errorf("the reset action %s may be that of another system", c.clean(action.Target))
	}
	if err := c.checkAdvertised(ctx, action, resetType); err != nil {
		return err
	}
	target, err := c.locate(action.Target)
	if err != nil {
		return err
	}

	r, err := c.exchange(ctx, http.MethodPost, target, strings.NewReader(`{"ResetType":"`+resetType+`"}`))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, err)
	case r.status == http.StatusAccepted:
		return c.watchTask(ctx, r)
	case r.status/100 == 2:
		return nil
	case r.status == http.StatusBadGateway, r.status == http.StatusGatewayTimeout:
		return fmt.Errorf("%w: %w", providers.ErrUnconfirmed, c.rejection(resetType, r))
	case r.status == http.StatusConflict:
		var now system
		if c.get(ctx, s.url, &now) == nil && isDone(op, now.state()) {
			return nil
		}
	}
	return c.rejection(resetType, r)
}

func (c *client) isBelow(child, parent string) bool {
	below, err := c.locate(child)
	above, otherErr := c.locate(parent)
	// Some BMCs vary the letter case of their own paths.
	return err == nil && otherErr == nil &&
		strings.HasPrefix(strings.ToLower(path.Clean(below.Path)), strings.ToLower(path.Clean(above.Path))+"/")
}

// checkAdvertised lets a BMC that advertises nothing judge the type for itself.
func (c *client) checkAdvertised(ctx context.Context, action resetAction, resetType string) error {
	// One Supermicro firmware leaves out the comma between two types.
	offers := func(entry string) bool {
		return entry == resetType || resetType == "GracefulShutdown" && entry == "GracefulShutdownGracefulRestart"
	}
	allowed := action.Allowed
	if action.Info != "" && !slices.ContainsFunc(allowed, offers) {
		var info struct {
			Parameters []struct {
				Name            string
				AllowableValues []string
			}
		}
		if err := c.get(ctx, action.Info, &info); err != nil && statusOf(err) != http.StatusNotFound {
			return err
		}
		for _, parameter := range info.Parameters {
			if parameter.Name == "ResetType" && len(parameter.AllowableValues) > 0 {
				allowed = parameter.AllowableValues
			}
		}
	}
	if len(allowed) == 0 || slices.ContainsFunc(allowed, offers) {
		return nil
	}
	return fmt.Errorf("it offers the reset types %s, and not %s; napctl sends another only if on_reset_type or shutdown_reset_type names it",
		c.clean(strings.Join(allowed, ", ")), resetType)
}

// watchTask looks briefly for the cause of an early failure. A task that
// runs on, or that cannot be read, is left to the caller's polling.
func (c *client) watchTask(ctx context.Context, r reply) error {
	monitor := r.location
	for look := 0; ; look++ {
		var task struct {
			TaskState string
			Messages  []message
		}
		_ = json.Unmarshal(r.body, &task) // A monitor need not give a body.
		switch {
		case slices.Contains([]string{"Exception", "Killed", "Cancelled"}, task.TaskState):
			reason := task.TaskState
			for _, m := range task.Messages {
				reason += ": " + m.String()
			}
			return fmt.Errorf("the reset's task ended as %s", c.clean(reason))
		case r.status == http.StatusBadRequest, r.status == http.StatusConflict, r.status == http.StatusUnauthorized:
			return c.rejection("the reset's task", r)
		case task.TaskState == "Completed", task.TaskState == "" && r.status != http.StatusAccepted, monitor == "", look == taskLooks:
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Duration(look) * taskPause):
		}
		// Either failure leaves an empty reply, which ends the watch.
		r = reply{}
		if u, err := c.locate(monitor); err == nil {
			r, _ = c.exchange(ctx, http.MethodGet, u, nil)
		}
	}
}
