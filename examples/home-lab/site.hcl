# A home lab. napctl runs on a small computer that is always on. The NAS is off
# except during the nightly backup and `napctl ssh nas`. The garden's access point
# gets Power over Ethernet only by day. docs/guides/home-lab.md says what to change.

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

  # Wake-on-LAN starts the NAS, SSH stops it, and an open port shows that it is on.
  power "wol" { mac = "02:00:00:00:00:01" }
  power "exec" {
    via         = "nas"
    via_address = "192.0.2.10"
    off         = ["sudo", "poweroff"]
  }
  power "tcp" { address = "192.0.2.10:22" }

  ready "nagios" { command = ["/usr/lib/nagios/plugins/check_tcp", "-H", "192.0.2.10", "-p", "445"] }

  # The NAS stays on while anybody is logged in, and also if this check fails.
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
