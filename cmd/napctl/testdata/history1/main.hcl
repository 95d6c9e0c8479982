# The state beside this file was written by commit 03f2868, whose `report --json` is in report.json.
# napctl stopped and started n2, `napctl stop` stopped n3, and n4 was never on.
settings {
  state_dir         = "state"
  price_per_kwh     = 0.25
  history_retention = "3650d"
}

node "n[1-4]" {
  watts = 3600000
  power "sim" { initial = each.number < 4 ? "on" : "off" }
}

demand "work" { needs = "n1" }
