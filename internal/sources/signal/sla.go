package signal

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/state"
)

// responsePoints is the number of evenly spaced quotas at which a VM's response time is worked out.
const responsePoints = 21

// SLAOf returns a VM's SLA, with the response times that its expression gives for the signals' last values and for the
// VM's monitored use. A resource that has not been measured yet counts at its size. A quota whose response time cannot be
// worked out counts as too slow. If none can be, the VM is taken to need all of its cores.
func SLAOf(site *config.Site, ledger *state.Ledger, vm *fleet.VM, use map[string]int64) *fleet.SLA {
	response := site.Responses[vm.Name]
	if response == nil || vm.SLA == nil {
		return vm.SLA
	}
	sla, isKnown := *vm.SLA, false
	sla.Responses = make([]float64, responsePoints)
	signals := values{site, ledger, time.Time{}}.lookup(state.Condition{}, true)
	for i := range sla.Responses {
		quota := sla.MinQuota + (vm.Size[fleet.Cores]-sla.MinQuota)*int64(i)/(responsePoints-1)
		seconds, err := response.Eval(func(e *policy.Expr, args []policy.Value) (policy.Value, error) {
			amount, isMeasured := use[e.Name]
			switch {
			case e.Op != policy.VMRef:
				return signals(e, args)
			case e.Name == "quota":
				amount = quota
			case !isMeasured:
				amount = vm.Size[e.Name]
			}
			return policy.Value{Number: float64(amount) / fleet.Unit}, nil
		})
		sla.Responses[i] = sla.Worst
		if err == nil {
			sla.Responses[i], isKnown = min(max(seconds.Number, 0), 2*sla.Worst), true
		}
	}
	if !isKnown {
		return vm.SLA
	}
	return &sla
}
