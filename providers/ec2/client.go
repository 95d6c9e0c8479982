package ec2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"

	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/web"
	"github.com/napctl/napctl/providers"
)

// client batches the reads and the commands of one account. It loads the SDK's client on first use.
type client struct {
	account account
	reads   batch.Batcher[string, instance]
	queues  map[action]*queue

	loading sync.Mutex
	api     *sdkClient
	// transport is outside the lock, so that close never waits for load.
	transport atomic.Pointer[http.Transport]

	inspecting    sync.Mutex
	inspectionErr error
}

func newClient(account account) *client {
	c := &client{account: account, queues: map[action]*queue{}}
	c.reads.Window, c.reads.Run = window, c.describe
	for _, act := range []action{start, stop, hibernate, forceStop} {
		c.queues[act] = &queue{send: func(ctx context.Context, ids []string) error { return c.send(ctx, act, ids) }}
	}
	return c
}

// sdkClient is the part of the SDK's client that napctl uses.
//
// It holds method values, and not the client. The binary links text/template, which can call any method by name,
// so the linker keeps every method of a type that a struct field mentions. For EC2 that is over 30 MB.
type sdkClient struct {
	options awsec2.Options

	describeInstances         operation[awsec2.DescribeInstancesInput, awsec2.DescribeInstancesOutput]
	describeInstanceAttribute operation[awsec2.DescribeInstanceAttributeInput, awsec2.DescribeInstanceAttributeOutput]
	startInstances            operation[awsec2.StartInstancesInput, awsec2.StartInstancesOutput]
	stopInstances             operation[awsec2.StopInstancesInput, awsec2.StopInstancesOutput]
}

type operation[In, Out any] func(context.Context, *In, ...func(*awsec2.Options)) (*Out, error)

// open returns the SDK's client and the credentials that it will sign with.
// Fetching them first tells a failure to log in from a request that was lost.
func (c *client) open(ctx context.Context) (*sdkClient, aws.Credentials, error) {
	api, err := c.load(ctx)
	if err != nil {
		return nil, aws.Credentials{}, fault.Mark(err, providers.ErrLocal)
	}
	credentials, err := api.options.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, aws.Credentials{}, fault.Mark(explainCredentials(err), providers.ErrLocal)
	}
	return api, credentials, nil
}

func (c *client) load(ctx context.Context) (*sdkClient, error) {
	c.loading.Lock()
	defer c.loading.Unlock()
	if c.api != nil {
		return c.api, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(c.account.profile),
		config.WithRegion(c.account.region),
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("cannot load the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set; set region, or AWS_REGION")
	}
	withholdSecrets(&cfg)
	sdk := awsec2.NewFromConfig(cfg, func(o *awsec2.Options) {
		// The SDK's retries would multiply those of Kind.Open, and hide the cause.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		if c.account.endpoint != "" {
			o.BaseEndpoint = &c.account.endpoint
		}
		// The same settings in a transport whose connections can be closed.
		if built, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			transport := built.GetTransport()
			c.transport.Store(transport)
			o.HTTPClient = &http.Client{
				Transport:     traced{plainBodies{transport}},
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			}
		}
		if c.account.role != "" {
			o.Credentials = assumeRole(cfg, c.account, o.HTTPClient)
		}
	})
	c.api = &sdkClient{
		options:                   sdk.Options(),
		describeInstances:         sdk.DescribeInstances,
		describeInstanceAttribute: sdk.DescribeInstanceAttribute,
		startInstances:            sdk.StartInstances,
		stopInstances:             sdk.StopInstances,
	}
	return c.api, nil
}

// withholdSecrets runs a profile's credential_process as the SDK would, but without the configuration's secrets.
func withholdSecrets(cfg *aws.Config) {
	for _, source := range cfg.ConfigSources {
		profile, isProfile := source.(config.SharedConfig)
		if !isProfile || !aws.IsCredentialsProvider(cfg.Credentials, (*processcreds.Provider)(nil)) {
			continue
		}
		build := func(ctx context.Context) (*exec.Cmd, error) {
			cmd, err := processcreds.DefaultNewCommandBuilder{Args: []string{profile.CredentialProcess}}.NewCommand(ctx)
			if err == nil {
				cmd.Env = process.WithoutSecrets(cmd.Env)
			}
			return cmd, err
		}
		cfg.Credentials = aws.NewCredentialsCache(processcreds.NewProviderCommand(processcreds.NewCommandBuilderFunc(build)))
	}
}

// plainBodies hides the WriteTo of a request's body. The SDK closes that body once the answer begins, and its
// WriteTo then fails. If net/http has yet to look for the body's end, it drops the connection in mid-answer.
type plainBodies struct{ http.RoundTripper }

func (p plainBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.ContentLength > 0 {
		request = request.Clone(request.Context())
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return p.RoundTripper.RoundTrip(request)
}

// traced names each request to EC2 or STS. It shows no header and no body, which hold credentials.
type traced struct{ http.RoundTripper }

func (t traced) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, began := request.Context(), time.Now()
	name := awsmiddleware.GetOperationName(ctx) + " at " + request.URL.Host
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		trace.Exchange(ctx, "ec2", began, name, "", web.Reason(ctx, err))
	} else {
		trace.Exchange(ctx, "ec2", began, name, fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)), nil)
	}
	return response, err
}

func (c *client) close() {
	if transport := c.transport.Load(); transport != nil {
		transport.CloseIdleConnections()
	}
}
