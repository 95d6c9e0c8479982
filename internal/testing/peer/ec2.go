package peer

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/internal/util/collect"
)

// EC2 is a moto_server behind a proxy that records start and stop requests.
// Its own methods bypass the proxy, and so leave no record.
type EC2 struct {
	// Endpoint is the proxy's URL. The instances are in EC2Region.
	Endpoint string

	api      *ec2.Client
	mu       sync.Mutex
	commands []EC2Command
}

// EC2Command is one instance's part in a start or stop request.
type EC2Command struct {
	// At is when the request arrived, before moto acted on it.
	At       time.Time
	Instance string
	// On is true for StartInstances, and false for StopInstances.
	On               bool
	Force, Hibernate bool
}

// StartEC2 runs moto_server until the test ends. It calls IsolateAWS, so the
// test cannot be parallel.
func StartEC2(t testing.TB) *EC2 {
	t.Helper()
	program, port := Program(t, "moto_server"), reservePort(t)
	moto := &url.URL{Scheme: "http", Host: loopbackAt(port)}
	IsolateAWS(t, moto.String())
	cmd := exec.Command(program, "-H", moto.Hostname(), "-p", moto.Port())
	// Its catalogue of images takes seconds to load.
	cmd.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	start(t, cmd, func() bool { return accepts(port) })

	e := &EC2{api: ec2.New(ec2.Options{
		BaseEndpoint: aws.String(moto.String()),
		Region:       EC2Region,
		Credentials:  credentials.NewStaticCredentialsProvider(awsAccessKey, awsSecretKey, ""),
	})}
	forward := httputil.NewSingleHostReverseProxy(moto)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		e.record(string(body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	e.Endpoint = proxy.URL
	IsolateAWS(t, e.Endpoint)
	return e
}

// Env returns the variables to append to a child process's environment, which
// confine its AWS SDK to Endpoint.
func (e *EC2) Env() []string { return awsEnvironment(e.Endpoint) }

// Create makes n stopped instances and returns their IDs.
func (e *EC2) Create(t testing.TB, n int) []string {
	t.Helper()
	created, err := e.api.RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId:      aws.String("ami-00000000"),
		InstanceType: types.InstanceTypeT3Micro,
		MinCount:     aws.Int32(int32(n)),
		MaxCount:     aws.Int32(int32(n)),
	})
	must(t, err)
	ids := collect.Map(created.Instances, func(i types.Instance) string { return aws.ToString(i.InstanceId) })
	_, err = e.api.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: ids})
	must(t, err)
	return ids
}

// Tag adds tags to an instance, or changes their values.
func (e *EC2) Tag(t testing.TB, id string, tags map[string]string) {
	t.Helper()
	input := &ec2.CreateTagsInput{Resources: []string{id}}
	for key, value := range tags {
		input.Tags = append(input.Tags, types.Tag{Key: &key, Value: &value})
	}
	_, err := e.api.CreateTags(t.Context(), input)
	must(t, err)
}

// State returns an instance's state as EC2 names it, such as "running" or "stopped".
func (e *EC2) State(t testing.TB, id string) string {
	t.Helper()
	described, err := e.api.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	must(t, err)
	return string(described.Reservations[0].Instances[0].State.Name)
}

// IsOn reports whether an instance is running.
func (e *EC2) IsOn(t testing.TB, id string) bool {
	t.Helper()
	return e.State(t, id) == "running"
}

// SetOn starts or stops an instance, which moto does at once.
func (e *EC2) SetOn(t testing.TB, id string, on bool) {
	t.Helper()
	var err error
	if on {
		_, err = e.api.StartInstances(t.Context(), &ec2.StartInstancesInput{InstanceIds: []string{id}})
	} else {
		_, err = e.api.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{id}})
	}
	must(t, err)
}

// Terminate destroys an instance.
func (e *EC2) Terminate(t testing.TB, id string) {
	t.Helper()
	_, err := e.api.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
	must(t, err)
}

// Commands returns what has been sent to Endpoint, oldest first.
func (e *EC2) Commands() []EC2Command {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.commands)
}

func (e *EC2) record(body string) {
	form, _ := url.ParseQuery(body) // A body that is no form has no Action.
	action := form.Get("Action")
	if action != "StartInstances" && action != "StopInstances" {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	command := EC2Command{
		At:        time.Now(),
		On:        action == "StartInstances",
		Force:     form.Get("Force") == "true",
		Hibernate: form.Get("Hibernate") == "true",
	}
	for i := 1; form.Has("InstanceId." + strconv.Itoa(i)); i++ {
		command.Instance = form.Get("InstanceId." + strconv.Itoa(i))
		e.commands = append(e.commands, command)
	}
}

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
