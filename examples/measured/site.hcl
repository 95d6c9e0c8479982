# A site that declares no watts. Its simulated devices report them, as BMCs would.

settings {
  price_per_kwh     = 0.25
  co2_grams_per_kwh = 380
  currency          = "EUR"
}

node "old[1-3]" {
  rack = "a"
  power "sim" {
    initial = "on"
    watts   = 308 + each.number
  }
}

node "new[1-3]" {
  rack = "b"
  power "sim" {
    initial = "on"
    watts   = 118 + each.number
  }
}

# A real meter is read by SNMP or from Prometheus.
meter "room" {
  exec = ["cat", "room.watts"]
}

demand "web" {
  needs = at_least(2, "old[1-3],new[1-3]")
}
