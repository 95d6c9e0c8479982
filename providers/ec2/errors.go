package ec2

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/providers"
)

const (
	notPermittedCode = "UnauthorizedOperation"
	maxMessageRunes  = 400
)

var badLoginCodes = []string{
	"AuthFailure", "Blocked", "ExpiredToken", "IncompleteSignature", "InvalidClientTokenId",
	"MissingAuthenticationToken", "OptInRequired", "RequestExpired", "SignatureDoesNotMatch", "UnrecognizedClientException",
}

// apiError is an error that EC2 answered with.
type apiError struct {
	code, message string
	status        int
}

func (r *apiError) Error() string {
	return "EC2 answered " + oneLine(strings.TrimSuffix(r.code+": "+r.message, ": "))
}

func (r *apiError) lacksCapacity() bool {
	return strings.HasPrefix(r.code, "Insufficient") && strings.Contains(r.code, "Capacity")
}

func (r *apiError) badLogin() bool {
	return slices.Contains(badLoginCodes, r.code) || r.status == http.StatusUnauthorized && r.code != notPermittedCode
}

func (r *apiError) overloaded() bool {
	_, throttled := retry.DefaultThrottleErrorCodes[r.code]
	// A lack of capacity has a 5xx status too.
	return throttled || r.status == http.StatusTooManyRequests || r.status >= http.StatusInternalServerError && !r.lacksCapacity()
}

// apiErrorIn extracts EC2's error from err. It returns nil if EC2 did not answer with an error.
func apiErrorIn(err error, credentials aws.Credentials) *apiError {
	r := &apiError{}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		r.status = response.HTTPStatusCode()
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() != "UnknownError" {
		r.code = api.ErrorCode()
		// A kilobyte that only another AWS call can read follows.
		r.message, _, _ = strings.Cut(redact(api.ErrorMessage(), credentials), " Encoded authorization failure message")
		return r
	}
	if r.status < http.StatusMultipleChoices {
		return nil
	}
	r.code = fmt.Sprintf("HTTP %d", r.status)
	return r
}

// classified wraps the rejection in the error that tells callers what to do.
func (r *apiError) classified() error {
	switch {
	case r.badLogin():
		// Without the message, which can quote the signed request.
		return fmt.Errorf("%w: EC2 answered %s; check the credentials, the region and this machine's clock",
			providers.ErrRefused, oneLine(r.code))
	case r.overloaded():
		// Not a lack of capacity, which lasts so long that another node should be tried.
		return fmt.Errorf("%w: %w", providers.ErrTransient, r)
	default:
		return r
	}
}

func explainRead(err error, credentials aws.Credentials) error {
	switch r := apiErrorIn(err, credentials); {
	case r == nil:
		return explainNoAnswer("EC2", err, credentials)
	case r.code == notPermittedCode:
		// The permission to describe is for every instance or for none.
		return fmt.Errorf("%w: %w; allow ec2:DescribeInstances", providers.ErrRefused, r)
	default:
		return r.classified()
	}
}

// explainNoAnswer returns the error for a request that got no answer, or an answer that could not be parsed.
func explainNoAnswer(service string, err error, credentials aws.Credentials) error {
	if _, unsent := errors.AsType[*smithyhttp.RequestSendError](err); unsent {
		return markIfLocal(fmt.Errorf("%s %w: %s", service, providers.ErrUnreachable, transportFailure(err, credentials)), err)
	}
	return fmt.Errorf("cannot read from %s: %s", service, transportFailure(err, credentials))
}

func explainCommand(err error, credentials aws.Credentials) error {
	if r := apiErrorIn(err, credentials); r != nil {
		return r.classified()
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return explainNoAnswer("EC2", err, credentials)
	}
	return markIfLocal(fmt.Errorf("%w: %s", providers.ErrUnconfirmed, transportFailure(err, credentials)), err)
}

// markIfLocal is providers.MarkIfLocal for an error that only quotes its cause, and so does not wrap it.
func markIfLocal(err, cause error) error {
	if fault.IsLocal(cause) {
		return fault.Mark(err, providers.ErrLocal)
	}
	return err
}

func explainCredentials(err error) error {
	if role, ok := errors.AsType[roleError](err); ok {
		return role.error
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's error can quote the program's output, keys and all.
		return errors.New("cannot get AWS credentials: the profile's credential_process failed, or printed no valid credentials; run it by hand to see why")
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		if code := api.ErrorCode(); code == "AccessDenied" || slices.Contains(badLoginCodes, code) {
			return fmt.Errorf("%w: AWS answered %s when asked for credentials; check the profile", providers.ErrRefused, code)
		}
	}
	return fmt.Errorf("cannot get AWS credentials; set profile, or the AWS_ variables: %s", oneLine(err.Error()))
}

// transportFailure drops the SDK's layers around the network's own error.
func transportFailure(err error, credentials aws.Credentials) string {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure
	}
	return oneLine(redact(err.Error(), credentials))
}

func redact(text string, credentials aws.Credentials) string {
	for _, secret := range []string{credentials.SessionToken, credentials.SecretAccessKey} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "(sensitive)")
		}
	}
	return text
}

// oneLine turns a server's text into one short line of printable characters.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxMessageRunes {
		return string(line[:maxMessageRunes]) + "..."
	}
	return string(line)
}
