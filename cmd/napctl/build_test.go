package main

import (
	"bytes"
	"os"
	"testing"
)

// Storing the AWS SDK's EC2 client in a struct field or an interface would link all of its operations, which is over 30 MB.
// Go keeps the name of every linked function for stack traces, so the test also holds for a stripped binary.
func TestUnusedEC2OperationsAreNotLinked(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(binary)
	must(t, err)
	for operation, want := range map[string]bool{"StartInstances": true, "RunInstances": false, "CreateVpc": false} {
		if linked := bytes.Contains(program, []byte("aws-sdk-go-v2/service/ec2.(*Client)."+operation)); linked != want {
			t.Errorf("the EC2 operation %s is linked: %t, want %t; see sdkClient in providers/ec2", operation, linked, want)
		}
	}
}
