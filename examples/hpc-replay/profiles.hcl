# Under each profile, waiting jobs wake nodes and busy nodes stay on. They differ in the idle nodes that they keep.

profile "always_on" { policies = ["keep_all"] }
policy "keep_all" { do = keep_awake(sensor.nodes) }

# The idle timer is the nodes' linger, which depends on var.profile. So choose a profile with that variable.
profile "idle_timer" { policies = ["keep_none"] }
policy "keep_none" { do = keep_awake(0) }

# The idle timer, plus a fixed number of spare nodes that are always ready.
profile "fixed_spares" { policies = ["keep_spares"] }
policy "keep_spares" {
  on = ["timer", "demand"]
  do = keep_spares(var.spares)
}

profile "adaptive" { policies = ["keep_forecast"] }
policy "keep_forecast" {
  on = ["timer", "demand"]
  do = keep_awake(forecast(var.idle_after))
}
