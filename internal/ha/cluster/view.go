package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/fleet"
)

// Info is what a member says of itself.
type Info struct {
	Name string `json:"name"`
	Host string `json:"host"`
	// Sites are the labels of the nodes that it can reach, besides those with none.
	Sites []string `json:"sites,omitempty"`
	// Config is the digest of its configuration.
	Config string `json:"config"`
}

// Share is what the leader has given to one member.
type Share struct {
	Groups []string `json:"groups"`
	// Nodes is a host list of Count names.
	Nodes string `json:"nodes"`
	Count int    `json:"count"`
}

// Peer is a member that is alive.
type Peer struct {
	Info
	// Refused says that its configuration is not the one in force. It then has no Share.
	Refused bool
	Share

	lease  clientv3.LeaseID
	joined int64
}

// View is the cluster at one instant. It is never changed.
type View struct {
	// Members is in the order in which they joined. The first that is not refused is the Leader.
	Members []Peer
	Leader  string

	owners  map[string]string
	changed chan struct{}
}

// membership is the decoded content of the keys that a View is made from.
type membership struct {
	revision int64
	members  map[string]Peer
	shares   map[string]Share
	// owners maps each node's name to its member. Views share the map, so it is replaced and never changed.
	owners map[string]string
}

// apply takes in one changed key. It skips a value that it cannot decode, which a newer napctl may have written.
func (m *membership) apply(k keys, kv *mvccpb.KeyValue, isGone bool) {
	if m.members == nil {
		m.members = map[string]Peer{}
	}
	if string(kv.Key) == k.shares() {
		m.shares, m.owners = nil, map[string]string{}
		_ = json.Unmarshal(kv.Value, &m.shares)
		for member, share := range m.shares {
			hosts, _ := fleet.ExpandHosts(share.Nodes)
			for _, host := range hosts {
				m.owners[host.Name] = member
			}
		}
		return
	}
	maps.DeleteFunc(m.members, func(name string, _ Peer) bool { return k.member(name) == string(kv.Key) })
	peer := Peer{lease: clientv3.LeaseID(kv.Lease), joined: kv.CreateRevision}
	if !isGone && json.Unmarshal(kv.Value, &peer.Info) == nil {
		m.members[peer.Name] = peer
	}
}

func newView(current membership, configInForce string) *View {
	v := &View{owners: current.owners, changed: make(chan struct{})}
	v.Members = slices.SortedFunc(maps.Values(current.members), func(a, b Peer) int { return cmp.Compare(a.joined, b.joined) })
	for i := range v.Members {
		peer := &v.Members[i]
		peer.Refused = peer.Config != configInForce
		if !peer.Refused {
			peer.Share, v.Leader = current.shares[peer.Name], cmp.Or(v.Leader, peer.Name)
		}
	}
	return v
}

// Look reads the cluster without joining it.
func Look(ctx context.Context, client *clientv3.Client, prefix, inForce string) (*View, error) {
	k := keysUnder(prefix)
	answer, err := client.Get(ctx, k.membership(), clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	var current membership
	for _, kv := range answer.Kvs {
		current.apply(k, kv, false)
	}
	return newView(current, inForce), nil
}

// Changed is closed once there is a newer view.
func (v *View) Changed() <-chan struct{} { return v.changed }

// Find returns the member with a name, or nil if no such member is alive.
func (v *View) Find(name string) *Peer {
	if i := slices.IndexFunc(v.Members, func(p Peer) bool { return p.Name == name }); i >= 0 {
		return &v.Members[i]
	}
	return nil
}

// OwnerOf returns the member that has a node, or "" if that member is dead or refused.
func (v *View) OwnerOf(node string) string {
	if peer := v.Find(v.owners[node]); peer != nil && !peer.Refused {
		return peer.Name
	}
	return ""
}

// Reaches reports whether any member that is not refused could be given a node of a site.
func (v *View) Reaches(site string) bool {
	return slices.ContainsFunc(v.Members, func(p Peer) bool { return p.reaches(site) })
}

func (p *Peer) reaches(site string) bool {
	return !p.Refused && (site == "" || slices.Contains(p.Sites, site))
}
