package importer

import (
	"cmp"
	"errors"
	"strings"
)

// BMCs says how to reach the BMCs of Slurm's nodes. With neither a Pattern nor a Table, the nodes get no BMCs.
type BMCs struct {
	// Pattern makes an address from a node's name, as in "{name}-bmc". It applies to the nodes that the Table gives no address.
	Pattern string
	// Table is the path of a table with a column of nodes and a column of addresses.
	Table string
	// Provider is the kind of the power blocks. The default is ipmi.
	Provider string
}

// patternPlace stands for the pattern in notes and faults.
var patternPlace = Place{File: "--bmc"}

// bmcPorts has the default port of each provider that can switch a node through its BMC.
var bmcPorts = map[string]string{"ipmi": "623", "redfish": "443"}

func (b BMCs) isGiven() bool { return b.Pattern != "" || b.Table != "" }

func (b BMCs) provider() string { return cmp.Or(b.Provider, "ipmi") }

// addressOf fills in the pattern. It returns false if the pattern needs a number, and the name has none.
func (b BMCs) addressOf(name string) (string, bool) {
	digits := ""
	if parts := lastNumber.FindStringSubmatch(name); parts != nil {
		digits = parts[2]
	}
	number := cmp.Or(strings.TrimLeft(digits, "0"), "0")
	address := strings.NewReplacer("{name}", name, "{number}", number, "{digits}", digits).Replace(b.Pattern)
	return address, digits != "" || !strings.Contains(b.Pattern, "{number}") && !strings.Contains(b.Pattern, "{digits}")
}

// check quotes no pattern, since a user may have put a login into it.
func (b BMCs) check() error {
	sample, _ := b.addressOf("n1")
	_, _, isValid := hostAndPort(sample)
	switch {
	case bmcPorts[b.provider()] == "":
		return errors.New("--bmc-provider must be ipmi or redfish")
	case b.Provider != "" && !b.isGiven():
		return errors.New("--bmc-provider needs the BMCs' addresses: add --bmc or --bmc-table")
	case b.Pattern == "":
		return nil
	case sample == b.Pattern || strings.ContainsAny(sample, "{}"):
		return errors.New("--bmc takes a pattern with {name}, {number} or {digits}, and no other braces, as in '{name}-bmc' or '10.0.1.{number}'")
	case !isValid:
		return errors.New("--bmc must give a host or host:port, as in '{name}-bmc', with no login, scheme or path")
	}
	return nil
}

// bmcFinder gives Slurm's nodes their BMCs.
type bmcFinder struct {
	*slurm
	BMCs
	byNode map[string]bmc
	// owners has whose each host and port is so far.
	owners map[[2]string]bmcOwner
}

type bmcOwner struct {
	name string
	at   Place
}

// addBMCs gives a power block to each node that may be switched, and that the table or the pattern gives an address.
func (s *slurm) addBMCs(source BMCs) error {
	if !source.isGiven() {
		return nil
	}
	f := bmcFinder{s, source, map[string]bmc{}, map[[2]string]bmcOwner{}}
	at := patternPlace
	if f.Table != "" {
		at = Place{File: f.Table}
		if err := f.readBMCTable(); err != nil {
			return err
		}
	}
	for _, name := range s.compute {
		b, isListed := f.byNode[name]
		switch {
		case s.alwaysOn[name] && isListed:
			s.note(at, name, "no power block is written for a node that is always_on")
			continue
		case s.alwaysOn[name]:
			continue
		case !isListed && f.Pattern == "":
			s.note(at, name, `the table gives no address, so power "reported" stays, which switches nothing: add a row, or give --bmc for the rest`)
			continue
		case !isListed:
			b, isListed = f.fromPattern(name)
		}
		if isListed {
			s.byName[name].power = []*power{s.bmcBlock(f.provider(), b)}
		}
	}
	if f.provider() == "redfish" {
		s.note(at, "", "napctl checks each BMC's certificate: for a self-signed one, add pin_sha256 or ca_file")
	}
	return nil
}

func (f bmcFinder) fromPattern(name string) (bmc, bool) {
	address, fits := f.addressOf(name)
	if !fits {
		f.note(patternPlace, name, `the name has no number for the pattern, so power "reported" stays, which switches nothing: list the node in --bmc-table`)
		return bmc{}, false
	}
	if _, _, isValid := hostAndPort(address); !isValid {
		f.reject(patternPlace, "for %s the pattern gives %s, which is no address: change the pattern, or list the node in --bmc-table", name, address)
		return bmc{}, false
	}
	if f.Table != "" {
		f.note(Place{File: f.Table}, name, "the table gives no address, so the pattern of --bmc does")
	}
	b := bmc{at: patternPlace, address: address}
	f.claim(name, b)
	return b, true
}

// claim refuses an address that another machine has, since a stop would then switch off the wrong machine.
func (f bmcFinder) claim(name string, b bmc) {
	host, port, _ := hostAndPort(b.address)
	key := [2]string{host, cmp.Or(port, bmcPorts[f.provider()])}
	if owner, isTaken := f.owners[key]; !isTaken {
		f.owners[key] = bmcOwner{name, b.at}
	} else if owner.name != name {
		f.reject(b.at, "%s has the same BMC address as %s (%s): correct one of them", name, owner.name, owner.at)
	}
}
