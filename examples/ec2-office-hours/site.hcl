# Instances with the tag Schedule=office-hours run on weekdays, and are stopped otherwise.
# Run `napctl apply` once, and then `napctl reconcile` from cron. At other times,
# `napctl request INSTANCE-ID --for 3h --wait` starts an instance.
# docs/guides/aws-office-hours.md has the steps.

variable "region" { default = "us-east-1" }

discover "ec2" "office" {
  match_tags    = { Schedule = "office-hours" }
  region        = var.region
  adopt         = true
  start_takes   = "2m"
  cost_per_hour = lookup({ "t3.large" = 0.08, "m7i.xlarge" = 0.2 }, each.value.type, 0.1)
}

demand "office_hours" {
  needs = tagged("office")
  during {
    days     = ["mon-fri"]
    from     = "07:00"
    to       = "20:00"
    except   = ["12-25", "01-01"]
    timezone = "America/New_York"
  }
}

settings {
  start_margin = "5m"
  currency     = "USD"
}
