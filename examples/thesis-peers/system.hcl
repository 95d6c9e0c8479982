# The system's profiles.

locals {
  allocating = ["sleep_free", "allocate_one", "release1", "release2", "release3"]
  switching  = concat(local.allocating, ["steer1", "steer2", "steer3"])
}

profile "allocate" { policies = local.allocating }
profile "switch" { policies = local.switching }
profile "cooperate" { policies = concat(local.switching, ["call_for_help"]) }

policy "sleep_free" { do = keep_awake(0) }

policy "allocate_one" {
  on   = ["sla_violation"]
  when = message.frequency > 0.5 && sensor.nodes_own > 0
  do   = allocate(message.from, 1)
}

policy "call_for_help" {
  on       = ["sla_violation"]
  priority = 1
  when     = message.frequency > 0.5 && sensor.nodes_own == 0
  do       = send(message.from, "none_free")
}

policy "release1" {
  on   = ["sla_violation"]
  when = message.from != "app1" && child("app1", "frequency") < 0.5
  do   = release("app1", 1)
}

policy "release2" {
  on   = ["sla_violation"]
  when = message.from != "app2" && child("app2", "frequency") < 0.5
  do   = release("app2", 1)
}

policy "release3" {
  on   = ["sla_violation"]
  when = message.from != "app3" && child("app3", "frequency") < 0.5
  do   = release("app3", 1)
}

policy "steer1" {
  on   = ["sla_violation"]
  when = child("app1", "sla_violations") > 0
  do   = set_profile("app1", "sla")
  else = set_profile("app1", "green")
}

policy "steer2" {
  on   = ["sla_violation"]
  when = child("app2", "sla_violations") > 0
  do   = set_profile("app2", "sla")
  else = set_profile("app2", "green")
}

policy "steer3" {
  on   = ["sla_violation"]
  when = child("app3", "sla_violations") > 0
  do   = set_profile("app3", "sla")
  else = set_profile("app3", "green")
}
