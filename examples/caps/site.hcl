# Two racks with breakers, and demands of three priorities. The devices are simulated.
# docs/guides/power-caps.md adds a UPS, a demand response window, and a backup that runs in the cleanest hours.

node "switch" {
  watts      = 80
  peak_watts = 100
  power "sim" {}
}

node "db" {
  watts      = 250
  peak_watts = 400
  run_needs  = "switch"
  power "sim" {}
}

node "backup" {
  watts      = 150
  peak_watts = 200
  run_needs  = "switch"
  power "sim" {}
}

node "web[1-2]" {
  watts      = 150
  peak_watts = 250
  run_needs  = "switch"
  power "sim" {}
}

node "worker[1-8]" {
  watts      = 200
  peak_watts = 500
  tags       = ["compute"]
  rack       = each.number <= 4 ? "r1" : "r2"
  run_needs  = "switch"
  power "sim" {}
}

demand "database" {
  needs    = "db"
  priority = 10
}

demand "web" {
  needs = at_least(2, "web[1-2]")
}

demand "batch" {
  needs    = at_least(6, tagged("compute"))
  priority = -1
}

# Each rack's breaker carries three workers at full load.
cap "r1" {
  nodes = "rack:r1"
  watts = 1600
}

cap "r2" {
  nodes = "rack:r2"
  watts = 1600
}

settings {
  co2_series = "co2.csv"
}
