package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func repeatLines(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}

func BenchmarkLoad(b *testing.B) {
	const (
		size   = 100_000
		shared = `
provider "bmc" { password = "secret" }
node "head" { always_on = true }
node "leaf[0-2499]" { always_on = true }
`
	)
	for _, c := range []struct {
		name  string
		files files
	}{
		{"HostList", files{"main.hcl": shared + `node "n[1-100000]" {
  watts     = 250
  run_needs = ["head", any_of("leaf[0-1]")]
  power "plug" {}
}`}},
		{"HostListWithEach", files{"main.hcl": shared + `node "r[0-2499]n[1-40]" {
  watts     = 250
  run_needs = ["head", "leaf${each.numbers[0]}"]
  power "bmc" { address = cidrhost("10.0.0.0/8", 100 + each.index) }
  ready "tcp" { address = "${each.name}:22" }
}`}},
		{"Inventory", files{
			"nodes.csv": "name,watts,rack,bmc\n" + repeatLines(size, func(i int) string {
				return fmt.Sprintf("n%d,%d,%d,bmc%d\n", i, 200+i%100, i/40, i)
			}),
			"main.hcl": shared + `locals { rows = { for row in csvdecode(file("nodes.csv")) : row.name => row } }
nodes "all" {
  for_each  = local.rows
  watts     = each.value.watts
  run_needs = ["head", "leaf${each.value.rack}"]
  power "bmc" { address = each.value.bmc }
}`}},
		{"BlockForEachNode", files{"main.hcl": shared + repeatLines(size, func(i int) string {
			return fmt.Sprintf("node \"n%d\" {\n  watts = %d\n  run_needs = [\"head\", \"leaf%d\"]\n  power \"plug\" {}\n}\n", i, 200+i%100, i/40)
		})}},
	} {
		b.Run(c.name, func(b *testing.B) {
			in := c.files.input(b)
			b.ReportAllocs()
			for b.Loop() {
				if got := len(mustLoad(b, in).Fleet.Nodes); got != size+2501 {
					b.Fatalf("there are %d nodes", got)
				}
			}
		})
	}
}

func BenchmarkDigest(b *testing.B) {
	site := mustLoad(b, source(b, `node "leaf[0-2499]" { always_on = true }
node "r[0-2499]n[1-40]" {
  run_needs = "leaf${each.numbers[0]}"
  power "bmc" { address = cidrhost("10.0.0.0/8", 100 + each.index) }
  ready "tcp" { address = "${each.name}:22" }
}`))
	b.ReportAllocs()
	for b.Loop() {
		if got := len(site.Digest().Parts); got != 3 {
			b.Fatalf("there are %d parts", got)
		}
	}
}

// BenchmarkCapture gives the times of storing a site and of loading what is stored, as ratios to a load of its files.
func BenchmarkCapture(b *testing.B) {
	in := files{
		"nodes.csv": "name,watts,password\n" + repeatLines(100_000, func(i int) string { return fmt.Sprintf("n%d,%d,secret%d\n", i, 200+i%100, i) }),
		"main.hcl": `nodes "all" {
  for_each = { for row in csvdecode(file("nodes.csv")) : row.name => row }
  watts    = each.value.watts
  power "bmc" {
    address  = each.name
    password = each.value.password
  }
}`}.input(b)
	var loading, capturing, reloading time.Duration
	for b.Loop() {
		began := time.Now()
		site := mustLoad(b, in)
		loaded := time.Now()
		capture, err := site.Capture()
		if err != nil {
			b.Fatal(err)
		}
		captured := time.Now()
		if again, err := capture.Load(in); err != nil || len(again.Secrets.Lost) > 0 {
			b.Fatalf("the capture does not load whole: %v", err)
		}
		loading, capturing, reloading = loading+loaded.Sub(began), capturing+captured.Sub(loaded), reloading+time.Since(captured)
	}
	b.ReportMetric(float64(capturing)/float64(loading), "capture/load")
	b.ReportMetric(float64(reloading)/float64(loading), "accepted/load")
}
