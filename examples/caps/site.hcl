# Two racks with breakers, a daily demand response window, a UPS, and a backup that runs in the cleanest hours.
# The devices are simulated. docs/guides/power-caps.md walks through it.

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

demand "nightly backup" {
  needs = "backup"
  during {
    from     = "20:00"
    to       = "08:00"
    timezone = "UTC"
  }
  flexible {
    run_for  = "4h"
    minimise = "carbon"
  }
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

cap "evening peak" {
  watts = 2500
  during {
    days     = ["mon-fri"]
    from     = "16:00"
    to       = "19:00"
    timezone = "UTC"
  }
}

# With a real UPS, these signals read nut = "ups@localhost". The files stand in for it.
signal "on_battery" { exec = ["cat", "on_battery"] }
signal "charge" { exec = ["cat", "charge"] }

cap "ups" {
  when  = signal.on_battery > 0
  watts = signal.charge > 60 ? 1000 : 500
}

settings {
  co2_series = "co2.csv"
}
