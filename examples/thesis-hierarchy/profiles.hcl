# The Green and SLA profiles of Norouzi's thesis (2016). They fit any class that has a
# sensor named sla_violations. Copy this file as it is.

profile "green" { policies = ["report_violation", "green_grow", "green_shrink"] }
profile "sla" { policies = ["report_violation", "sla_grow"] }

policy "report_violation" {
  when = sensor.sla_violations > 0
  do   = send("parent", "sla_violation")
}

policy "green_grow" {
  when = sensor.sla_violations > 0
  do   = first_of(in_order(raise_frequency("saturated"), wake(0.5)), wake(0.5))
}

policy "green_shrink" {
  when = sensor.sla_violations == 0
  do   = first_of(in_order(lower_frequency("busy"), sleep("all")), sleep("all"))
}

policy "sla_grow" {
  when = sensor.sla_violations > 0
  do   = first_of(in_order(raise_frequency("busy"), wake("all")), wake("all"))
}
