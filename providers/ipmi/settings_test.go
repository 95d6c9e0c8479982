package ipmi

import (
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/testkit"
)

func TestEverySpellingOfAnIPv6AddressIsOneBMC(t *testing.T) {
	for _, address := range []string{"::1", "[::1]", "[::1]:623", "0:0::0001"} {
		if device := deviceAt(t, address, nil); device.Identity != "[::1]:623" || device.Account != "[::1]:623" {
			t.Errorf("%q is %+v", address, device.DeviceInfo)
		}
	}
}

func TestLongPasswordOrUserNameIsAnErrorThatNamesTheLimit(t *testing.T) {
	for _, test := range []struct{ attribute, value, want string }{
		{"password", "canary" + strings.Repeat("x", 15), "password is longer than the 20 bytes"},
		{"password", strings.Repeat("é", 11), "password is longer than the 20 bytes"},
		{"bmc_key", "0xcanary", "bmc_key must be text of at most 20 bytes"},
		{"username", "canary" + strings.Repeat("x", 11), "username is longer than the 16 bytes"},
	} {
		_, err := Kind().Describe(testkit.With(settingsFor("localhost"), fleet.Settings{test.attribute: testkit.Secret(test.value)}))
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s %q: got %v", test.attribute, test.value, err)
		}
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	got := testkit.InvalidAttributes(t, Kind(), testkit.With(settingsFor("localhost:0"), fleet.Settings{
		"cipher_suite": testkit.Int(0), "privilege": testkit.Text("user"), "timeout": testkit.Duration(0),
	}))
	if want := []string{"address", "cipher_suite", "privilege", "timeout"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
