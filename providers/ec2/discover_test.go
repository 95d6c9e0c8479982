package ec2_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

const officeTag = "<item><key>nap</key><value>office</value></item>"

var office = map[string]string{"nap": "office"}

func exampleAt(t *testing.T, endpoint string) fleet.Device {
	kind := ec2.Kind()
	return providertest.Device(t, kind, "example", fleet.Settings{
		"endpoint": testkit.Text(endpoint), kind.DiscoveredBy: testkit.Text(kind.ExampleID),
	})
}

// discover goes without the wrappers, whose retries take seconds.
func discover(t *testing.T, example fleet.Device, tags map[string]string) ([]fleet.FoundDevice, error) {
	p := ec2.Kind().New(providers.Env{})
	defer p.Close()
	return p.(providers.Discoverer).Discover(t.Context(), example, tags)
}

func wantFound(t *testing.T, example fleet.Device, tags map[string]string, want ...string) []fleet.FoundDevice {
	t.Helper()
	found, err := discover(t, example, tags)
	var ids []string
	for _, f := range found {
		ids = append(ids, f.ID)
	}
	if err != nil || !slices.Equal(ids, slices.Sorted(slices.Values(want))) {
		t.Fatalf("%v gave %v, %v; want %v", tags, ids, err, want)
	}
	return found
}

func newOfficeFake(t *testing.T, instances int) *fake {
	f := newFake(t, instances, "running")
	f.locked(func() {
		f.pageSize = 2
		for _, id := range f.ids {
			f.extra[id] = "<tagSet>" + officeTag + "</tagSet>"
		}
	})
	return f
}

func discoveryOnMoto(t *testing.T, moto *peer.EC2) {
	ids, example := moto.Create(t, 7), exampleAt(t, moto.Endpoint)
	for i, value := range []string{"office", "office", "office", "off*", "Office", `a?\[b]`, ""} {
		moto.Tag(t, ids[i], map[string]string{"nap": value})
	}
	both := map[string]string{"nap": "office", "team": "a,b"}
	moto.Tag(t, ids[1], both)
	moto.SetOn(t, ids[1], true)
	moto.Terminate(t, ids[2])

	wantFound(t, example, office, ids[0], ids[1])
	if found := wantFound(t, example, both, ids[1])[0]; found.Type != "t3.micro" || !maps.Equal(found.Tags, both) {
		t.Errorf("got %+v", found)
	}
	wantFound(t, example, map[string]string{"nap": "off*"}, ids[3])
	wantFound(t, example, map[string]string{"nap": `a?\[b]`}, ids[5])
	wantFound(t, example, map[string]string{"nap": ""}, ids[6])
	wantFound(t, example, map[string]string{"nap": "*"})
	wantFound(t, example, map[string]string{"nap": "nowhere"})
	wantFound(t, changed(t, example, "region", testkit.Text("eu-west-1")), office)
}

func TestDiscoveryReadsEveryPageAndLeavesOutWhatCannotComeBack(t *testing.T) {
	f := newOfficeFake(t, 11)
	f.locked(func() {
		f.states[f.ids[1]], f.states[f.ids[2]], f.states[f.ids[10]] = "terminated", "shutting-down", "stopping"
		f.extra[f.ids[3]] = "<tagSet>" + officeTag + "<item><key>aws:autoscaling:groupName</key><value>web</value></item></tagSet>"
		f.extra[f.ids[4]] += "<rootDeviceType>instance-store</rootDeviceType>"
		f.extra[f.ids[5]] += "<instanceLifecycle>spot</instanceLifecycle>"
		// An empty page is not the last.
		delete(f.states, f.ids[6])
		delete(f.states, f.ids[7])
		f.extra[f.ids[8]] = ""
	})
	wantFound(t, exampleAt(t, f.url), office, f.ids[0], f.ids[9], f.ids[10])
}

func TestFailureOnALaterPageGivesNoList(t *testing.T) {
	const page = "<DescribeInstancesResponse><reservationSet>%s</reservationSet>%s</DescribeInstancesResponse>"
	const failure = "<Response><Errors><Error><Code>%s</Code></Error></Errors></Response>"
	for _, tc := range []struct {
		status int
		body   string
		class  error
		text   string
	}{
		{503, fmt.Sprintf(failure, "RequestLimitExceeded"), providers.ErrTransient, "RequestLimitExceeded"},
		{403, fmt.Sprintf(failure, "UnauthorizedOperation"), providers.ErrRefused, "ec2:DescribeInstances"},
		{200, "<html>Welcome</html>", nil, "not a list of instances"},
		{200, "", nil, "not a list of instances"},
		{200, fmt.Sprintf(page, "", "<nextToken>2</nextToken>"), nil, "same page"},
		{200, fmt.Sprintf(page, "<item><instancesSet><item><instanceId>i-*</instanceId></item></instancesSet></item>", ""), nil, `"i-*"`},
	} {
		f := newOfficeFake(t, 4)
		f.answer(func(w http.ResponseWriter, _ apiCall) bool {
			if len(f.calls) > 1 {
				w.WriteHeader(tc.status)
				fmt.Fprint(w, tc.body)
			}
			return len(f.calls) > 1
		})
		found, err := discover(t, exampleAt(t, f.url), office)
		wantError(t, err, tc.class, tc.text)
		if found != nil {
			t.Errorf("%s: got %v", tc.text, found)
		}
	}
}

func TestDiscoveryNeedsATagAndAnAnswer(t *testing.T) {
	f := newOfficeFake(t, 1)
	_, err := discover(t, exampleAt(t, f.url), nil)
	wantError(t, err, nil, "at least one")
	_, err = discover(t, changed(t, exampleAt(t, silentEndpoint(t)), "timeout", testkit.Duration(100*time.Millisecond)), office)
	wantError(t, err, providers.ErrUnreachable, "within 100ms")
}
