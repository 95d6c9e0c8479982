package ec2

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/napctl/napctl/providers"
)

// roleError is a failure to assume a role, already put into words for the user.
type roleError struct{ error }

// assumeRole returns the credentials of the account's role, which it gets and
// renews with those of cfg.
func assumeRole(cfg aws.Config, account account, httpClient sts.HTTPClient) aws.CredentialsProvider {
	api := sts.NewFromConfig(cfg, func(o *sts.Options) {
		o.Retryer, o.RetryMaxAttempts, o.HTTPClient = aws.NopRetryer{}, 0, httpClient
		if account.endpoint != "" {
			o.BaseEndpoint = &account.endpoint
		}
	})
	role := stscreds.NewAssumeRoleProvider(api, account.role, func(o *stscreds.AssumeRoleOptions) {
		// CloudTrail shows this as who stopped an instance.
		o.RoleSessionName = "napctl"
	})
	retrieve := func(ctx context.Context) (aws.Credentials, error) {
		// The cache strips the caller's deadline, and makes later callers wait for this one.
		ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
		source, err := cfg.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Credentials{}, err
		}
		assumed, err := role.Retrieve(ctx)
		if err != nil {
			return aws.Credentials{}, roleError{fmt.Errorf("assuming %s: %w", account.role, explainRole(err, source))}
		}
		return assumed, nil
	}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(retrieve), func(o *aws.CredentialsCacheOptions) {
		o.ExpiryWindow = time.Minute
	})
}

// explainRole quotes only STS's code, since its message can quote the signed request.
func explainRole(err error, source aws.Credentials) error {
	switch r := apiErrorIn(err, source); {
	case r == nil:
		return explainNoAnswer("STS", err, source)
	case r.overloaded():
		return fmt.Errorf("%w: STS answered %s", providers.ErrTransient, oneLine(r.code))
	case r.status == http.StatusForbidden, r.badLogin():
		return fmt.Errorf("%w: STS answered %s; check role_arn, the credentials, and that the role trusts them",
			providers.ErrRefused, oneLine(r.code))
	default:
		return errors.New("STS answered " + oneLine(r.code) + "; check role_arn, and that endpoint, if set, serves STS too")
	}
}
