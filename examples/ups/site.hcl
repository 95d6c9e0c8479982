# An ordered shutdown when the UPS runs low: guests, their hosts, the storage, and the switch last.
# The devices are simulated, so that you can rehearse. docs/guides/ups-shutdown.md says what to change.

provider "sim" {
  initial = "on"
}

node "monitor" {
  always_on = true
  watts     = 10
}

node "switch" {
  watts      = 60
  stop_takes = "5s"
  power "sim" {}
}

node "storage" {
  watts      = 300
  stop_takes = "90s"
  run_needs  = "switch"
  power "sim" {}
}

node "host[1-2]" {
  watts       = 250
  stop_takes  = "60s"
  force_after = "75s"
  run_needs   = ["switch", "storage"]
  power "sim" {}
}

node "guest[1-4]" {
  stop_takes = "30s"
  powered_by = "host${ceil(each.number / 2)}"
  power "sim" {}
}

demand "everything" { needs = "guest[1-4]" }
