package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/providers"
)

// status is a domain's state, and the reason, whose meaning depends on it.
type status struct {
	state  virt.DomainState
	reason int32
}

func statusOf(ctx context.Context, c *connection, domain virt.Domain) (status, error) {
	return query(ctx, c, "DomainGetState", func(l *virt.Libvirt) (status, error) {
		state, reason, err := l.DomainGetState(domain, 0)
		return status{virt.DomainState(state), reason}, err
	})
}

func isPersistent(ctx context.Context, c *connection, domain virt.Domain) (bool, error) {
	persistent, err := query(ctx, c, "DomainIsPersistent", func(l *virt.Libvirt) (int32, error) { return l.DomainIsPersistent(domain) })
	return persistent != 0, err
}

func (s status) running() bool { return s.state == virt.DomainRunning || s.state == virt.DomainBlocked }

// active is true of every state but one, so that a state which is not understood keeps its host on.
func (s status) active() bool { return s.state != virt.DomainShutoff }

func (s status) migrated() bool {
	return !s.active() && virt.DomainShutoffReason(s.reason) == virt.DomainShutoffMigrated
}

func (s status) howItEnded() string {
	switch virt.DomainShutoffReason(s.reason) {
	case virt.DomainShutoffShutdown:
		return "shut down again"
	case virt.DomainShutoffDestroyed:
		return "was destroyed"
	case virt.DomainShutoffCrashed, virt.DomainShutoffFailed:
		return "crashed"
	default:
		return "stopped again"
	}
}

// power returns the domain's power state. A domain that holds its memory and does no work is Unknown, so that nothing relies on it
// and nothing that it needs is switched off.
func (s status) power() (providers.State, error) {
	switch s.state {
	case virt.DomainRunning, virt.DomainBlocked:
		return providers.On, nil
	case virt.DomainShutdown:
		return providers.Stopping, nil
	case virt.DomainShutoff:
		if s.migrated() {
			// A second copy would write to the same disks.
			return providers.Unknown, errors.New("the domain has migrated, and may be running on another host; set uri to that host")
		}
		return providers.Off, nil
	case virt.DomainPaused:
		switch virt.DomainPausedReason(s.reason) {
		case virt.DomainPausedStartingUp:
			return providers.Starting, nil
		case virt.DomainPausedShuttingDown:
			return providers.Stopping, nil
		default:
			return providers.Unknown, errors.New("the domain is paused; `virsh domstate --reason` tells why")
		}
	case virt.DomainPmsuspended:
		return providers.Unknown, errors.New("the domain has suspended itself; `virsh dompmwakeup` wakes it")
	case virt.DomainCrashed:
		return providers.Unknown, errors.New("the domain has crashed, and is kept for inspection; `virsh destroy` ends it")
	default:
		return providers.Unknown, fmt.Errorf("the domain's state is %d, which is neither on nor off", s.state)
	}
}

// description is what napctl reads of a domain's XML.
type description struct {
	KiB   int64     `xml:"memory"`
	CPUs  int64     `xml:"vcpu"`
	Limit bandwidth `xml:"cputune"`
}

func descriptionOf(ctx context.Context, c *connection, domain virt.Domain, which virt.DomainXMLFlags) (d description, _ error) {
	text, err := query(ctx, c, "DomainGetXMLDesc", func(l *virt.Libvirt) (string, error) { return l.DomainGetXMLDesc(domain, which) })
	if err == nil && xml.Unmarshal([]byte(text), &d) != nil {
		err = errors.New("its XML is not understood")
	}
	return d, err
}

// defines reports whether the XML defines a domain with that name. It rejects
// XML in which libvirt's parser might find another name.
func defines(text, name string) bool {
	var domain struct {
		XMLName xml.Name
		Names   []struct {
			XMLName  xml.Name
			Text     string     `xml:",chardata"`
			Children []struct{} `xml:",any"`
		} `xml:"name"`
	}
	if xml.Unmarshal([]byte(text), &domain) != nil || domain.XMLName != (xml.Name{Local: "domain"}) || len(domain.Names) != 1 {
		return false
	}
	only := domain.Names[0]
	return only.XMLName.Space == "" && only.Text == name && len(only.Children) == 0
}
