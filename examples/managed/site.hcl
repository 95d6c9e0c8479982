# Two batch systems in one room, on simulated devices. To try it:
#
#   echo 0 > hpc1.late; echo 0 > hpc2.late; echo 22 > room.celsius
#   napctl apply && napctl manage
#
# Then write 3 into hpc1.late, or 40 into room.celsius.

variable "period" { default = "5s" }

node "n[1-8]" {
  standby_watts = 5
  level {
    speed      = 1
    watts      = 100
    peak_watts = 300
  }
  level {
    speed      = 1.4
    watts      = 128
    peak_watts = 448
  }
  power "sim" {}
  # A manager sleeps only the nodes that can tell that they are idle. Real nodes would be in a queue block.
  idle "exec" { command = ["test", "!", "-e", "${each.name}.busy"] }
}

mo_class "batch_system" {
  sensor "sla_violations" { exec = ["cat", "${mo.name}.late"] }
  # On real nodes, such as ["ssh", node.name, "sudo", "set-frequency", node.speed].
  actuator "frequency" { exec = ["true", node.name, node.level] }
}

mo_class "room" {
  properties = { red_line = 35 }
  sensor "celsius" { exec = ["cat", "room.celsius"] }
  event "red_line" { when = sensor.celsius > property.red_line }
}

mo "room" { class = "room" }

mo "hpc1" {
  class  = "batch_system"
  parent = "room"
  nodes  = "n[1-4]"
}

mo "hpc2" {
  class  = "batch_system"
  parent = "room"
  nodes  = "n[5-8]"
}

am_class "system" {
  manages = ["batch_system"]
  profile = "green"
  period  = var.period
}

am_class "datacenter" {
  manages = ["room"]
  profile = "steer"
  period  = var.period
}

topology {
  hierarchy {
    over  = "datacenter"
    under = "system"
  }
}

profile "steer" { policies = ["favour", "relax", "cool_down", "go_on"] }

policy "favour" {
  on = ["sla_violation"]
  do = set_profile(message.from, "sla")
}

policy "relax" {
  when = children_sum("sla_violations") == 0
  do   = set_profile("children", "green")
}

policy "cool_down" {
  on = ["red_line"]
  do = [block("hpc1"), set_timer("cooled", "2m")]
}

policy "go_on" {
  on = ["cooled"]
  do = unblock("hpc1")
}
