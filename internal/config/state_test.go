package config_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const etcdBlock = `state "etcd" {|endpoints = ["https://a:2379"]|`

func TestTheStateBlockHasDefaultsAndIsNoPartOfTheDigest(t *testing.T) {
	local := mustLoad(t, source(t, head))
	if local.Etcd != nil {
		t.Errorf("with no block, Etcd is %v", local.Etcd)
	}
	for body, want := range map[string]string{
		`}`: "{[https://a:2379] /napctl  (sensitive)    5s}",
		`prefix = "/a/"|username = "u"|password = "canary"|ca_file = "ca"|cert_file = "c"|key_file = "k"|ttl = "9s"|}`: "{[https://a:2379] /a u (sensitive) ca c k 9s}",
	} {
		site := mustLoad(t, source(t, head+strings.ReplaceAll(etcdBlock+body, "|", "\n")))
		if got := fmt.Sprint(*site.Etcd); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if !reflect.DeepEqual(site.Digest(), local.Digest()) {
			t.Errorf("the block changes the digest: %v", site.Digest().Changes(local.Digest()))
		}
	}
}

func TestWithoutSecretsKeepsOnlyThePasswordOfEtcd(t *testing.T) {
	const others = `variable "pw" { sensitive = true }
variable "absent" { sensitive = true }
locals {
  pw     = file("pw.txt")
  absent = file("absent.txt")
}
`
	for password, want := range map[string]string{
		`"literal"`: "literal", `var.pw`: "from-var", `local.pw`: "from-file", `env("PW")`: "from-env",
		`var.absent`: "", `local.absent`: "", `env("ABSENT")`: "",
	} {
		block := strings.ReplaceAll(etcdBlock+`username = "u"|password = `+password+"|}", "|", "\n")
		in := files{"main.hcl": others + showing("var.pw") + block, "pw.txt": "from-file"}.input(t)
		in.WithoutSecrets, in.Vars, in.Environ = true, []string{"pw=from-var"}, []string{"PW=from-env"}
		if got := mustLoad(t, in).Etcd.Password.Reveal(); got != want {
			t.Errorf("%s gives %q, want %q", password, got, want)
		}
		if got := shown(t, in); got != "" {
			t.Errorf("a device has the password %q", got)
		}
	}
}

func TestFaultyStateBlocks(t *testing.T) {
	for text, want := range map[string]string{
		`state {}`:                          "1:1: Wrong number of labels",
		`state "etdc" {}`:                   "1:1: Unknown kind",
		`state "etcd" {}`:                   "1:1: Missing endpoints",
		`state "etcd" { endpoints = null }`: "1:16: Missing endpoints",
		`state "etcd" { endpoints = [] }`:   "1:16: Invalid endpoints",

		`state "etcd" { endpoints = ["a"] }`:                         "1:16: Invalid endpoints",
		`state "etcd" { endpoints = ["https://u:canary@a:2379"] }`:   "1:16: Invalid endpoints",
		`state "etcd" { endpoints = ["https://a:1", "http://b:1"] }`: "1:16: Invalid endpoints: endpoints must be all",
		`state "etcd" {|endpoints = ["http://a:1"]|ca_file = "c"|}`:  "2:1: Invalid endpoints: Certificates have no effect",

		etcdBlock + `}|` + etcdBlock + `}`:  "4:1: Duplicate state",
		etcdBlock + `username = "u"|}`:      "1:1: Incomplete login",
		etcdBlock + `password = "canary"|}`: "1:1: Incomplete login",
		etcdBlock + `cert_file = "c"|}`:     "1:1: Incomplete certificate",
		etcdBlock + `prefix = "/"|}`:        "3:1: Invalid prefix",
		etcdBlock + `ttl = "0s"|}`:          "3:1: Invalid ttl",
	} {
		t.Run(text, func(t *testing.T) {
			in := source(t, strings.ReplaceAll(text, "|", "\n"))
			expectErrors(t, in, want)
			expectNoCanary(t, in)
		})
	}
}

func TestEndpointsWithoutASchemeUseTLSIfThereIsACertificate(t *testing.T) {
	for more, want := range map[string]string{"": "http://127.0.0.1:2379", `ca_file = "ca.pem"`: "https://127.0.0.1:2379"} {
		site := mustLoad(t, source(t, "state \"etcd\" {\nendpoints = [\"127.0.0.1:2379\"]\n"+more+"\n}"))
		if got := site.Etcd.Endpoints[0]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
