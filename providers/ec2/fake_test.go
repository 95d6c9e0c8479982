package ec2_test

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

const (
	describeAction = "DescribeInstances"
	startAction    = "StartInstances"
	stopAction     = "StopInstances"
)

// fake is an EC2 endpoint for what moto cannot show.
type fake struct {
	url string
	ids []string

	mu     sync.Mutex
	states map[string]string
	// extra is XML to add to an instance's description.
	extra    map[string]string
	pageSize int
	// intercept may answer a request in place of the fake, and then returns true.
	intercept func(http.ResponseWriter, apiCall) bool
	calls     []apiCall
}

type apiCall struct {
	action                          string
	ids                             []string
	force, hibernate, skipsShutdown bool
	header                          http.Header
}

func newFake(t *testing.T, instances int, state string) *fake {
	f := &fake{states: map[string]string{}, extra: map[string]string{}, pageSize: 1000}
	for i := range instances {
		f.ids = append(f.ids, fmt.Sprintf("i-%017x", i+1))
		f.states[f.ids[i]] = state
	}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	peer.IsolateAWS(t, f.url)
	return f
}

// locked runs change while no request is being served.
func (f *fake) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) set(id, state string) { f.locked(func() { f.states[id] = state }) }

func (f *fake) state(id string) (state string) {
	f.locked(func() { state = f.states[id] })
	return state
}

func (f *fake) answer(intercept func(http.ResponseWriter, apiCall) bool) {
	f.locked(func() { f.intercept = intercept })
}

// received returns the calls that had one of the actions.
func (f *fake) received(actions ...string) (calls []apiCall) {
	f.locked(func() { calls = slices.Clone(f.calls) })
	return slices.DeleteFunc(calls, func(c apiCall) bool { return !slices.Contains(actions, c.action) })
}

func (f *fake) devices(t *testing.T) []fleet.Device { return devicesAt(t, f.url, f.ids) }

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := apiCall{
		action:        r.FormValue("Action"),
		force:         r.FormValue("Force") == "true",
		hibernate:     r.FormValue("Hibernate") == "true",
		skipsShutdown: r.FormValue("SkipOsShutdown") == "true",
		header:        r.Header,
	}
	prefix := "InstanceId."
	if r.FormValue("Filter.1.Name") == "instance-id" {
		prefix = "Filter.1.Value."
	}
	for i := 1; r.Form.Has(prefix + strconv.Itoa(i)); i++ {
		call.ids = append(call.ids, r.FormValue(prefix+strconv.Itoa(i)))
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, call)
	maxResults, _ := strconv.Atoi(r.FormValue("MaxResults"))
	switch {
	case f.intercept != nil && f.intercept(w, call):
	case call.action != describeAction:
		for _, id := range call.ids {
			f.states[id] = map[string]string{startAction: "running", stopAction: "stopped"}[call.action]
		}
		fmt.Fprintf(w, "<%sResponse/>", call.action)
	case len(call.ids) > 200:
		reject(w, http.StatusBadRequest, "FilterLimitExceeded", "too many values")
	case maxResults < 5 || maxResults > 1000 || r.Form.Has("InstanceId.1"):
		reject(w, http.StatusBadRequest, "InvalidParameterValue", "MaxResults")
	default:
		first, _ := strconv.Atoi(cmp.Or(r.FormValue("NextToken"), "0"))
		if call.ids == nil {
			// Tag filters are ignored, so the provider must check for itself.
			call.ids = f.ids
		}
		f.writePage(w, call.ids, first)
	}
}

func (f *fake) writePage(w io.Writer, ids []string, first int) {
	var page strings.Builder
	end := min(first+f.pageSize, len(ids))
	for _, id := range ids[first:end] {
		if state, exists := f.states[id]; exists {
			fmt.Fprintf(&page, "<item><instancesSet><item><instanceId>%s</instanceId>"+
				"<instanceState><name>%s</name></instanceState>%s</item></instancesSet></item>", id, state, f.extra[id])
		}
	}
	token := ""
	if end < len(ids) {
		token = fmt.Sprintf("<nextToken>%d</nextToken>", end)
	}
	fmt.Fprintf(w, "<DescribeInstancesResponse><reservationSet>%s</reservationSet>%s</DescribeInstancesResponse>", &page, token)
}

// reject answers with an error, and returns true for an intercept to pass on.
func reject(w http.ResponseWriter, status int, code, message string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>",
		code, html.EscapeString(message))
	return true
}

// silentEndpoint takes requests and never answers.
func silentEndpoint(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func settings(endpoint, id string) fleet.Settings {
	return fleet.Settings{"endpoint": testkit.Text(endpoint), "instance_id": testkit.Text(id)}
}

func devicesAt(t *testing.T, endpoint string, ids []string) []fleet.Device {
	var devices []fleet.Device
	for i, id := range ids {
		devices = append(devices, providertest.Device(t, ec2.Kind(), providertest.NodeName(i), settings(endpoint, id)))
	}
	return devices
}

func changed(t *testing.T, device fleet.Device, name string, setting *fleet.Setting) fleet.Device {
	return providertest.Device(t, ec2.Kind(), device.Node, testkit.With(device.Settings, fleet.Settings{name: setting}))
}

func open(t *testing.T) providers.Provider {
	p := ec2.Kind().Open(providers.Env{})
	t.Cleanup(func() { p.Close() })
	return p
}

func readAll(t *testing.T, p providers.Provider, devices []fleet.Device) ([]providers.State, []error) {
	states, errs := make([]providers.State, len(devices)), make([]error, len(devices))
	var calls sync.WaitGroup
	for i, device := range devices {
		calls.Go(func() { states[i], errs[i] = p.Read(t.Context(), device) })
	}
	calls.Wait()
	return states, errs
}

func switchAll(t *testing.T, p providers.Provider, devices []fleet.Device, op fleet.Operation) []error {
	errs := make([]error, len(devices))
	var calls sync.WaitGroup
	for i, device := range devices {
		calls.Go(func() { errs[i] = p.Switch(t.Context(), device, op) })
	}
	calls.Wait()
	return errs
}

func operationOf(start, force bool) fleet.Operation {
	switch {
	case start:
		return fleet.PowerOn
	case force:
		return fleet.Cut
	default:
		return fleet.Shutdown
	}
}

// wantError checks that err holds text, and wraps class and no other of the contract's errors.
func wantError(t *testing.T, err, class error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), providertest.Canary) {
		t.Errorf("got %v, want %q and no secret", err, text)
	}
	for _, known := range []error{
		providers.ErrRefused, providers.ErrTransient, providers.ErrGone, providers.ErrUnconfirmed,
		providers.ErrUnreachable, providers.ErrNoTarget,
	} {
		if errors.Is(err, known) != errors.Is(class, known) {
			t.Errorf("got %v, want it to wrap %v alone", err, class)
		}
	}
}
