# The applications' profiles.

profile "green" { policies = ["report_violation", "green_grow", "green_shrink", "ask_peers", "lend_one"] }
profile "sla" { policies = ["report_violation", "sla_grow", "ask_peers"] }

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

policy "ask_peers" {
  on = ["none_free"]
  do = send("peers", "cooperation")
}

policy "lend_one" {
  on   = ["cooperation"]
  when = sensor.queue_length < message.queue_length
  do   = lend(message.from, 1)
}
