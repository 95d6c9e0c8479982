package ec2_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

const outdatedProfile = "[profile outdated]\naws_access_key_id = outdated-key\n" +
	"aws_secret_access_key = " + providertest.Canary + "\naws_session_token = " + providertest.Canary + "-token\n"

func writeProfiles(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CONFIG_FILE", path)
	return path
}

// rejectOutdated answers the outdated profile with an error that quotes its token.
func rejectOutdated(status int, code string) func(http.ResponseWriter, apiCall) bool {
	return func(w http.ResponseWriter, call apiCall) bool {
		return strings.Contains(call.header.Get("Authorization"), "outdated-key") &&
			reject(w, status, code, "you sent "+call.header.Get("X-Amz-Security-Token"))
	}
}

func TestConformanceWithARefusedLoginAndASilentEndpoint(t *testing.T) {
	f := newFake(t, 2, "stopped")
	writeProfiles(t, outdatedProfile)
	f.answer(rejectOutdated(http.StatusUnauthorized, "AuthFailure"))
	silent := settings(silentEndpoint(t), f.ids[0])
	fixture := providertest.Fixture{
		Kind:    ec2.Kind(),
		Dead:    testkit.With(silent, fleet.Settings{"timeout": testkit.Duration(100 * time.Millisecond)}),
		Silent:  testkit.With(silent, fleet.Settings{"timeout": testkit.Duration(time.Minute)}),
		Refused: testkit.With(settings(f.url, f.ids[0]), fleet.Settings{"profile": testkit.Text("outdated")}),
	}
	for _, id := range f.ids {
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: settings(f.url, id),
			IsOn:     func(testing.TB) bool { return f.state(id) == "running" },
			SetOn:    func(_ testing.TB, on bool) { f.set(id, map[bool]string{true: "running", false: "stopped"}[on]) },
		})
	}
	providertest.Run(t, fixture)
}

func TestRefusedLoginIsNotRetriedAndSparesOtherProfiles(t *testing.T) {
	for _, code := range []string{"AuthFailure", "SignatureDoesNotMatch", "RequestExpired", "UnauthorizedOperation"} {
		f := newFake(t, 3, "running")
		writeProfiles(t, outdatedProfile)
		f.answer(rejectOutdated(http.StatusForbidden, code))
		p := open(t)
		for _, device := range f.devices(t) {
			_, err := p.Read(t.Context(), changed(t, device, "profile", testkit.Text("outdated")))
			wantError(t, err, providers.ErrRefused, code)
		}
		if requests := len(f.received(describeAction)); requests != 1 {
			t.Errorf("%s: %d requests, want 1", code, requests)
		}
		if _, err := p.Read(t.Context(), f.devices(t)[0]); err != nil {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestSecretsAppearInNoError(t *testing.T) {
	f := newFake(t, 1, "running")
	writeProfiles(t, outdatedProfile+"[profile garbled]\ncredential_process = echo "+providertest.Canary+"\n")
	f.answer(rejectOutdated(http.StatusBadRequest, "MalformedQueryString"))
	for profile, text := range map[string]string{
		"outdated": "MalformedQueryString: you sent (sensitive)",
		"garbled":  "credential_process failed",
		"absent":   "cannot load the AWS configuration",
	} {
		_, err := open(t).Read(t.Context(), changed(t, f.devices(t)[0], "profile", testkit.Text(profile)))
		wantError(t, err, nil, text)
		if errors.Is(err, providers.ErrLocal) == (profile == "outdated") {
			t.Errorf("%v: only a lack of credentials is ErrLocal", err)
		}
	}
}

func TestACredentialProcessIsGivenNoSecretOfTheConfiguration(t *testing.T) {
	f := newFake(t, 1, "running")
	t.Setenv("NAPCTL_VAR_password", providertest.Canary)
	writeProfiles(t, "[profile helped]\ncredential_process = test -z \"$NAPCTL_VAR_password\" && "+
		`echo '{"Version": 1, "AccessKeyId": "dummy", "SecretAccessKey": "dummy"}'`+"\n")
	if _, err := open(t).Read(t.Context(), changed(t, f.devices(t)[0], "profile", testkit.Text("helped"))); err != nil {
		t.Error(err)
	}
}

func TestConfigurationIsLoadedOnFirstUseAndOnce(t *testing.T) {
	f := newFake(t, 2, "running")
	p := open(t)
	path := writeProfiles(t, outdatedProfile)
	for _, device := range f.devices(t) {
		if _, err := p.Read(t.Context(), changed(t, device, "profile", testkit.Text("outdated"))); err != nil {
			t.Error(err)
		}
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMissingRegionSaysWhatToSet(t *testing.T) {
	f := newFake(t, 1, "running")
	t.Setenv("AWS_REGION", "")
	_, err := open(t).Read(t.Context(), f.devices(t)[0])
	wantError(t, err, nil, "set region")
}
