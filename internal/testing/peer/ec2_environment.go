package peer

import (
	"os"
	"strings"
	"testing"
)

// The region and the dummy credentials of every test that loads the AWS SDK.
const (
	EC2Region = "us-east-1"

	awsAccessKey = "dummy-access-key"
	awsSecretKey = "dummy-secret-key"
)

// IsolateAWS confines the AWS SDK in this process to a loopback endpoint until
// the test ends. It sets variables, so the test cannot be parallel.
func IsolateAWS(t testing.TB, endpoint string) {
	t.Helper()
	for _, entry := range awsEnvironment(endpoint) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// awsEnvironment blanks the user's own AWS variables and files, and keeps the
// SDK from asking a metadata service for credentials.
func awsEnvironment(endpoint string) []string {
	var entries []string
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			entries = append(entries, name+"=")
		}
	}
	return append(entries,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID="+awsAccessKey,
		"AWS_SECRET_ACCESS_KEY="+awsSecretKey,
		"AWS_REGION="+EC2Region,
		"AWS_ENDPOINT_URL="+endpoint,
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
	)
}
