# CI runners that wake while there are jobs, from cron. The devices are simulated, and jobs.txt stands in for the CI
# server: it has a line for each job that is waiting or running.

node "runner[1-8]" {
  watts = 180
  power "sim" {}
  # A runner that is in the middle of a job stays on, whatever the count says.
  idle "exec" { command = ["test", "!", "-e", "${each.name}.busy"] }
}

# Any command that prints one number will do.
signal "jobs" {
  exec = ["sh", "-c", "wc -l < jobs.txt"]
}

# Each runner takes four jobs at once.
demand "ci" {
  needs = "runner[1-8]"
  count = ceil(signal.jobs / 4)
}
