# Scenario 1 of Norouzi's thesis (2016): a web server on 90 nodes, under one manager.
#
#   napctl simulate --compare profile.application=green,sla

variable "requests" { default = "" } # a file; without one, two hours are generated
variable "load" { default = 100.8 }  # multiplies a log of about 940 requests a second, for a mean of 95,000

simulation {
  system "enterprise" "hosting" {
    nodes     = "n[1-100]"
    allocator = "least_recirculation"
    application "web" {
      class             = "application"
      nodes             = 90
      requests_per_node = 1000
      requests {
        file      = var.requests
        scale     = var.load
        mean_rate = 940
        swing     = 0.6
        cycle     = "1h"
        length    = "2h"
      }
    }
  }
}

mo_class "application" {
  properties = { min_nodes = 1, max_nodes = 1 }
  # A simulation runs neither command.
  sensor "sla_violations" { exec = ["/usr/local/bin/sla-violations", mo.name] }
  actuator "frequency" { exec = ["/usr/local/bin/set-frequency", node.name, node.speed] }
}

am_class "application" {
  manages = ["application"]
  profile = "green"
}

profile "green" { policies = ["green_grow", "green_shrink"] }
profile "sla" { policies = ["sla_grow"] }

policy "green_grow" {
  when = sensor.sla_violations > 0
  do   = first_of(in_order(raise_frequency("saturated"), wake(0.5)), wake(0.5))
}

policy "green_shrink" {
  when = sensor.sla_violations == 0
  do   = first_of(in_order(lower_frequency("busy"), sleep("all")), sleep("all"))
}

policy "sla_grow" {
  when = sensor.sla_violations > 0
  do   = first_of(in_order(raise_frequency("busy"), wake("all")), wake("all"))
}
