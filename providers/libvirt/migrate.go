package libvirt

import (
	"context"
	"errors"
	"fmt"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

const (
	// Peer to peer, so that the daemons finish or undo a migration even if napctl dies.
	migrateFlags = virt.MigrateLive | virt.MigratePeer2peer | virt.MigratePersistDest | virt.MigrateUndefineSource
	// Each migration takes a login, of which sshd lets ten be under way, and one
	// of the daemon's twenty workers, which an abort needs too.
	maxDepartures = 8
	abortInterval = 100 * time.Millisecond
)

// migration is one guest's move.
type migration struct {
	name     string
	from, to hypervisor
}

func (p provider) Migrate(ctx context.Context, from, to fleet.Device, name string) error {
	source, sourceErr := parseHypervisor(from.Settings)
	destination, err := parseHypervisor(to.Settings)
	if err := errors.Join(sourceErr, err); err != nil {
		return err
	}
	peerURI, err := destination.uriFrom(source.host)
	if err != nil {
		return err
	}
	if destination.oneListener {
		// A second QEMU would take over the socket, and with it the first guest's memory.
		release, err := p.migrations.acquire(ctx, "to "+destination.String(), 1)
		if err != nil {
			return err
		}
		defer release()
	}
	release, err := p.migrations.acquire(ctx, "from "+source.String(), maxDepartures)
	if err != nil {
		return err
	}
	defer release()

	m := migration{name, source, destination}
	domain, err := p.checkDeparture(ctx, m)
	if err != nil {
		return err
	}
	switch active, err := p.isAtDestination(ctx, m); {
	case err != nil:
		return err
	case active:
		return fmt.Errorf("%s: %w", destination, alreadyActive(name))
	}
	if err := ulimit.Run(ctx, source.cost(), func() error { return p.perform(ctx, m, domain, peerURI) }); err != nil {
		return fmt.Errorf("%s: migrating %q to %s: %w", source, name, destination, providers.MarkIfLocal(err))
	}
	return p.checkArrival(context.WithoutCancel(ctx), m)
}

func (p provider) checkDeparture(ctx context.Context, m migration) (found virt.Domain, err error) {
	err = p.withTarget(ctx, target{m.from.host, m.name}, func(ctx context.Context, c *connection, domain virt.Domain) error {
		found = domain
		s, err := statusOf(ctx, c, domain)
		if err != nil {
			return err
		}
		if !s.running() {
			return fmt.Errorf("the domain %q is not running", m.name)
		}
		// An abort names no job, and would end this one.
		job, err := query(ctx, c, "DomainGetJobStats", func(l *virt.Libvirt) (int32, error) {
			job, _, err := l.DomainGetJobStats(domain, 0)
			return job, err
		})
		if err == nil && virt.DomainJobType(job) != virt.DomainJobNone {
			return fmt.Errorf("the domain %q is busy with a job, such as a backup or another migration; `virsh domjobinfo` tells which", m.name)
		}
		return err
	})
	return found, err
}

func (p provider) isAtDestination(ctx context.Context, m migration) (active bool, err error) {
	err = p.withTarget(ctx, target{m.to.host, m.name}, func(ctx context.Context, c *connection, domain virt.Domain) error {
		s, err := statusOf(ctx, c, domain)
		active = s.active()
		return err
	})
	switch {
	case errors.Is(err, providers.ErrNoTarget):
		return false, nil
	case errors.Is(err, providers.ErrRefused):
		// Without ErrRefused, which would make napctl stop using the source's account.
		return false, errors.New(err.Error())
	default:
		return active, err
	}
}

// checkArrival catches a peer URI that leads to another host than the one which napctl watches.
func (p provider) checkArrival(ctx context.Context, m migration) error {
	switch active, err := p.isAtDestination(ctx, m); {
	case err != nil:
		return fmt.Errorf("%w: %q has left %s, and its arrival cannot be checked: %w", providers.ErrUnconfirmed, m.name, m.from, err)
	case !active:
		return fmt.Errorf("%q has left %s and is not active on %s; see whether that host's peer_uri leads elsewhere", m.name, m.from, m.to)
	default:
		return nil
	}
}

// perform runs the migration on a connection of its own, since the shared connection is closed when any call on it times out.
func (p provider) perform(ctx context.Context, m migration, domain virt.Domain, peerURI string) error {
	c, err := p.connectExclusive(ctx, m.from.host)
	if err != nil {
		return err
	}
	defer c.end(nil)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var params []virt.TypedParam
	if m.to.migrateURI != "" {
		params = append(params, virt.TypedParam{Field: virt.MigrateParamURI, Value: *virt.NewTypedParamValueString(m.to.migrateURI)})
	}
	defer context.AfterFunc(ctx, func() { abort(c, domain, m.from.timeout) })()
	// The call outlasts the context, because only its answer tells whether an abort came in time.
	err = execute(context.WithoutCancel(ctx), c, "DomainMigratePerform3Params", func(l *virt.Libvirt) error {
		_, err := l.DomainMigratePerform3Params(domain, virt.OptString{peerURI}, params, nil, migrateFlags)
		return err
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case isDaemonError(err):
		return fmt.Errorf("called off (%w): %w", context.Cause(ctx), err)
	default:
		return fmt.Errorf("it may still be under way, though it was called off (%w): %w", context.Cause(ctx), err)
	}
}

// abort keeps asking until the connection ends, since a request that comes before the job has begun is lost.
func abort(c *connection, domain virt.Domain, timeout time.Duration) {
	late := time.AfterFunc(timeout, func() { c.end(timeoutError(timeout)) })
	defer late.Stop()
	for c.lifetime.Err() == nil {
		_ = execute(c.lifetime, c, "DomainAbortJob", func(l *virt.Libvirt) error { return l.DomainAbortJob(domain) })
		wait.For(c.lifetime, abortInterval)
	}
}
