am_class "small_system" {
  manages = ["small_system"]
  profile = local.profiles.hpc1
}

am_class "large_system" {
  manages = ["large_system"]
  profile = local.profiles.hpc2
}

am_class "datacenter" {
  manages = ["datacenter"]
  profile = local.profiles.datacenter
}

am_class "cooler" {
  manages = ["cooler"]
  profile = local.profiles.cooler
}

topology {
  hierarchy {
    over  = "datacenter"
    under = "small_system"
  }
  hierarchy {
    over  = "datacenter"
    under = "large_system"
  }
  hierarchy {
    over  = "datacenter"
    under = "cooler"
  }
}

profile "passive" { policies = [] }
profile "all_on" { policies = ["wake_all"] }
profile "absent" { policies = ["sleep_all"] }
profile "steer_one" { policies = ["steer_hpc1"] }
profile "steer_both" { policies = ["steer_hpc1", "steer_hpc2", "cool_down", "go_on"] }
profile "watch" { policies = ["report_heat"] }

policy "wake_all" {
  on = ["start"]
  do = wake("all")
}

policy "sleep_all" {
  on = ["start"]
  do = keep_awake(0)
}

policy "steer_hpc1" {
  on   = ["sla_violation"]
  when = child("hpc1", "sla_violations") > 0
  do   = set_profile("hpc1", "sla")
  else = set_profile("hpc1", "green")
}

policy "steer_hpc2" {
  on   = ["sla_violation"]
  when = child("hpc2", "sla_violations") > 0
  do   = set_profile("hpc2", "sla")
  else = set_profile("hpc2", "green")
}

policy "report_heat" {
  when = sensor.over_red_line > 0
  do   = send("parent", "red_line")
}

policy "cool_down" {
  on = ["red_line"]
  do = [block("hpc1"), set_timer("cooled", "120s")]
}

policy "go_on" {
  on = ["cooled"]
  do = unblock("hpc1")
}

profile "base_speed" { policies = ["wake_if_late", "green_shrink"] }
profile "cool_only" { policies = ["cool_down", "go_on"] }

policy "wake_if_late" {
  when = sensor.sla_violations > 0
  do   = wake("all")
}
