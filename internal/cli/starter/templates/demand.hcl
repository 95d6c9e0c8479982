# What is wanted. A node that no demand needs is switched off, but only if napctl
# started it, or was given it with `napctl adopt`.

# An edit of these files counts once `napctl apply` has accepted it. On a real site,
# bound the harm of a slip too: a run with no prompt withholds a plan of more stops.
#
#   settings { max_stops = 4 }

# At any hour, one worker. napctl picks it, and starts all that it needs.
demand "baseline" {
  needs = any_of(tagged("compute"))
}

# On working days, three. `napctl plan --timeline 7d` shows the week ahead.
demand "office_hours" {
  needs = at_least(3, tagged("compute"))
  during {
    days     = ["mon-fri"]
    from     = "08:00"
    to       = "18:00"
    timezone = "UTC" # or a name such as "Europe/Berlin"
  }
}
