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
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

const (
	// pushButton toggles, so it is sent only from a state that is certain.
	pushButton = "PushPowerButton"

	taskPolls = 4
	taskPause = 250 * time.Millisecond
)

type resetAction struct {
	Target  string
	Allowed []string `json:"ResetType@Redfish.AllowableValues"`
	Info    string   `json:"@Redfish.ActionInfo"`
}

// isDone reports whether op would change nothing in that state. A cut still changes a shutdown that is under way.
func isDone(op fleet.Operation, state providers.State) bool {
	if op == fleet.PowerOn {
		return state == providers.On || state == providers.Starting
	}
	return state == providers.Off || op == fleet.Shutdown && state == providers.Stopping
}

// reset sends the reset for op. If the BMC runs the reset as a task that has not
// ended yet, reset returns the URL of the task's monitor.
func (c *client) reset(ctx context.Context, s *system, op fleet.Operation) (monitor string, _ error) {
	state := s.state()
	if isDone(op, state) {
		return "", nil
	}
	if err := c.checkAction(s); err != nil {
		return "", err
	}
	offered, err := c.resetTypesOf(ctx, s.Actions.Reset, c.resetTypes[op][0])
	if err != nil {
		return "", err
	}
	resetType, err := c.chooseResetType(offered, op)
	if err != nil {
		return "", err
	}
	if resetType == pushButton && state != providers.On && state != providers.Off {
		return "", fmt.Errorf("its PowerState is %q, so the button could switch it either way", c.Quote(s.PowerState))
	}

	trace.Printf(ctx, "redfish", "sending the reset type %s", resetType)
	r, err := c.exchange(ctx, s.Actions.Reset.Target, httpdevice.Request{Method: http.MethodPost, Body: `{"ResetType":"` + resetType + `"}`, IsCommand: true})
	switch {
	case err != nil:
		return "", err
	case r.Status == http.StatusAccepted:
		return c.watchTask(ctx, r)
	case r.Status/100 == 2:
		return "", nil
	case r.Status == http.StatusBadGateway, r.Status == http.StatusGatewayTimeout:
		return "", fmt.Errorf("%w: %w", providers.ErrUnconfirmed, c.rejection(resetType, r))
	case r.Status == http.StatusForbidden:
		return "", fmt.Errorf("%w; the account may not switch power: give it a role such as Operator", c.rejection(resetType, r))
	case r.Status == http.StatusConflict, r.Status == http.StatusBadRequest:
		var now system
		if c.get(ctx, s.url, &now) == nil && isDone(op, now.state()) {
			return "", nil
		}
	}
	return "", c.rejection(resetType, r)
}

func (c *client) checkAction(s *system) error {
	target := s.Actions.Reset.Target
	if target == "" {
		return errors.New("the system has no reset action")
	}
	_, err := c.locate(target)
	if err == nil && s.hasSiblings && !c.isBelow(target, s.url) {
		return fmt.Errorf("the reset action %s may be that of another system", c.Quote(target))
	}
	return err
}

func (c *client) isBelow(child, parent string) bool {
	below, err := c.locate(child)
	above, otherErr := c.locate(parent)
	// Some BMCs vary the letter case of their own paths.
	return err == nil && otherErr == nil &&
		strings.HasPrefix(strings.ToLower(path.Clean(below.Path)), strings.ToLower(path.Clean(above.Path))+"/")
}

// resetTypesOf returns the types that the BMC advertises. It asks for the ActionInfo unless the action itself lists wanted.
func (c *client) resetTypesOf(ctx context.Context, action resetAction, wanted string) ([]string, error) {
	var offered []string
	for _, entry := range action.Allowed {
		// One Supermicro firmware leaves out the comma between two types.
		offered = append(offered, strings.Fields(strings.Replace(entry, "ShutdownGraceful", "Shutdown Graceful", 1))...)
	}
	if action.Info == "" || slices.Contains(offered, wanted) {
		return offered, nil
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	if err := c.get(ctx, action.Info, &info); err != nil && statusOf(err) != http.StatusNotFound {
		return nil, err
	}
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			offered = append(offered, slices.DeleteFunc(parameter.AllowableValues, func(t string) bool { return slices.Contains(offered, t) })...)
		}
	}
	return offered, nil
}

// chooseResetType returns the best offered type for op. If the BMC advertises no types, it returns the usual type.
func (c *client) chooseResetType(offered []string, op fleet.Operation) (string, error) {
	for _, resetType := range c.resetTypes[op] {
		if len(offered) == 0 || slices.Contains(offered, resetType) {
			return resetType, nil
		}
	}
	advice := map[fleet.Operation]string{
		fleet.PowerOn:  "; check on_reset_type",
		fleet.Shutdown: "; check shutdown_reset_type, or shut the node down through another power block, such as exec",
	}
	return "", fmt.Errorf("it offers the reset types %s, and not %s%s", c.Quote(strings.Join(offered, ", ")), strings.Join(c.resetTypes[op], " or "), advice[op])
}

// watchTask looks briefly for the cause of an early failure. A task that
// runs on, or that cannot be read, is left to the caller's polling.
func (c *client) watchTask(ctx context.Context, r httpdevice.Reply) (monitor string, _ error) {
	monitor = r.Header.Get("Location")
	for poll := 0; ; poll++ {
		if isRunning, failure := c.taskOutcome(r); !isRunning {
			return "", failure
		}
		if monitor == "" || poll == taskPolls || !wait.For(ctx, time.Duration(poll)*taskPause) {
			return monitor, nil
		}
		// A failure leaves an empty reply, which ends the watch.
		r, _ = c.exchange(ctx, monitor, httpdevice.Request{Method: http.MethodGet})
	}
}

// taskOutcome interprets a reply from a task's monitor.
func (c *client) taskOutcome(r httpdevice.Reply) (isRunning bool, failure error) {
	var task struct {
		TaskState string
		Messages  messages
	}
	_ = json.Unmarshal(r.Body, &task) // A monitor need not give a body.
	switch {
	case slices.Contains([]string{"Exception", "Killed", "Cancelled"}, task.TaskState):
		return false, fmt.Errorf("the reset's task ended as %s", c.Quote(strings.TrimSuffix(task.TaskState+": "+task.Messages.String(), ": ")))
	case r.Status == http.StatusBadRequest, r.Status == http.StatusConflict, r.Status == http.StatusUnauthorized:
		return false, c.rejection("the reset's task", r)
	}
	return task.TaskState != "Completed" && (task.TaskState != "" || r.Status == http.StatusAccepted), nil
}
