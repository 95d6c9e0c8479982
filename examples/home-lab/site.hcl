# A home lab. napctl runs on a small computer that is always on. The NAS sleeps
# but for the nightly backup and `napctl ssh nas`, and the garden's access point
# has power over Ethernet only by day.

variable "switch_community" { sensitive = true }

node "pi,switch" {
  always_on = true
  watts     = 8
}

node "nas" {
  watts         = 45
  standby_watts = 1
  start_takes   = "90s"
  linger        = "20m"
  run_needs     = "switch"

  power "wol" { mac = "02:00:00:00:00:01" }
  power "exec" {
    via         = "nas"
    via_address = "192.0.2.10"
    off         = ["sudo", "poweroff"]
  }
  power "tcp" { address = "192.0.2.10:22" }

  ready "nagios" { command = ["/usr/lib/nagios/plugins/check_tcp", "-H", "192.0.2.10", "-p", "445"] }

  # It stays on while anybody is logged in, or if this cannot tell.
  idle "exec" { command = ["ssh", "192.0.2.10", "test -z \"$(who)\""] }
}

node "garden-ap" {
  watts      = 9
  powered_by = "switch"
  power "snmp" {
    address   = "192.0.2.2"
    community = var.switch_community
    model     = "poe"
    outlet    = 5
  }
}

demand "backup" {
  needs = "nas"
  during {
    from     = "03:00"
    to       = "04:30"
    timezone = "Europe/Lisbon"
  }
}

demand "daytime" {
  needs = "garden-ap"
  during {
    from     = "07:00"
    to       = "23:00"
    timezone = "Europe/Lisbon"
  }
}
