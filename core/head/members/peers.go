// Package members keeps track of the cluster's heads, and adds and removes them.
//
// Every head has a Peers, which knows the other heads, connects to them and exchanges status with them, with or
// without a leader. The leader also has a Manager, which changes the membership.
package members

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"purser/core/api/serving"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/store/raftlog"
)

// PeersDeps is what Peers needs.
type PeersDeps struct {
	Config    *config.Live
	Store     *raftlog.Store
	Authority *protocol.Keyring
	Log       *slog.Logger
	// HooksVersion returns the version of the hooks in force.
	HooksVersion func() string
	// PolicyStatus returns how the cluster's policy fares on this head.
	PolicyStatus func() PolicyStatus
	// HistoryStatus returns the state of this head's history and accounting files.
	HistoryStatus func() HistoryStatus
	// OnRetire is called when this head learns that it must stop for good.
	OnRetire func(why string)
}

// Peers is one head's knowledge of all heads, and its connections to the others. It is safe for concurrent use.
type Peers struct {
	PeersDeps
	dir string
	// statusDue has Run exchange status without waiting for its interval.
	statusDue syncx.Notifier
	// transport carries HTTP requests to the other heads, whose ids stand for host names in URLs.
	transport *http.Transport

	mu sync.Mutex
	// link is this head's end of its connections. Read it with currentLink.
	link *protocol.Head
	// self is this head's identity and its list of heads. saved is what it has last written of that to disk.
	self, saved protocol.Member
	// received is the last status of each other head, by id.
	received map[string]ReceivedStatus
}

// NewPeers returns the Peers of the head that self describes.
func NewPeers(deps PeersDeps, self protocol.Member) (*Peers, error) {
	p := &Peers{
		PeersDeps: deps,
		dir:       deps.Config.Get().HeadDir(),
		statusDue: syncx.NewNotifier(),
		self:      self,
		received:  map[string]ReceivedStatus{},
	}
	p.transport = &http.Transport{
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     30 * time.Second,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			id, _, _ := net.SplitHostPort(address)
			return p.Dial(ctx, id, protocol.HeadProtocol)
		},
	}
	p.followAuthority()
	_, err := p.currentLink()
	return p, err
}

// currentLink returns this head's end of its connections, with a certificate from the authority in force.
func (p *Peers) currentLink() (*protocol.Head, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	authority := p.Authority.Current()
	if p.link != nil && p.link.Authority == authority {
		return p.link, nil
	}
	var err error
	p.link, err = authority.Head(p.self.ID, p.self.Epoch)
	return p.link, err
}

// ConnectRaft lets the store dial the other heads.
func (p *Peers) ConnectRaft() {
	p.Store.Connect(func(ctx context.Context, id string) (net.Conn, error) {
		return p.Dial(ctx, id, protocol.RaftProtocol)
	})
}

// Close closes the idle connections to other heads.
func (p *Peers) Close() { p.transport.CloseIdleConnections() }

// List returns the newest list of heads that this head knows. It is kept apart from the state, because a head needs
// the others' addresses before it can get the log.
func (p *Peers) List() protocol.MemberList {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.self.MemberList
}

// Find returns the head that has an id. While that head is up, the address is the one that it reports itself.
func (p *Peers) Find(id string) (model.Head, bool) {
	listed := p.List().Heads.ByID(id)
	if listed == nil {
		return model.Head{}, false
	}
	head := *listed
	if status := p.LastStatus(id); status.IsUp() {
		head.Address = cmp.Or(status.Address, head.Address)
	}
	return head, true
}

// Addresses returns the addresses of the heads in a view, with this head's first.
func (p *Peers) Addresses(view *raftlog.View) []string {
	heads := slices.Clone(view.Heads)
	if i := slices.IndexFunc(heads, func(head model.Head) bool { return head.ID == p.Store.ID }); i > 0 {
		heads[0], heads[i] = heads[i], heads[0]
	}
	return heads.Addresses()
}

// updateList takes a list if it is newer, and saves whatever has changed. If that fails, the next call tries again.
func (p *Peers) updateList(next protocol.MemberList) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next.Revision > p.self.Revision {
		p.self.MemberList = next
	}
	if slices.Equal(p.self.Heads, p.saved.Heads) && p.self.Retired == p.saved.Retired {
		return nil
	}
	if err := p.self.Save(p.dir); err != nil {
		return err
	}
	p.saved = p.self
	return nil
}

// Retire records on disk that this head must not start again, and stops it.
func (p *Peers) Retire(why string) {
	p.mu.Lock()
	p.self.Retired = why
	p.mu.Unlock()
	// If this is not saved and the head starts again, the others tell it again.
	_ = p.updateList(protocol.MemberList{})
	p.OnRetire(why)
}

// Dial connects to another head, until the authority is replaced. It retires this head if it finds that the cluster has
// been restored without it, or has a new authority that this head was not given.
func (p *Peers) Dial(ctx context.Context, id string, name protocol.Protocol) (net.Conn, error) {
	peer, known := p.Find(id)
	if !known {
		return nil, errors.New("its address is not known yet")
	}
	link, err := p.currentLink()
	if err != nil {
		return nil, err
	}
	conn, err := link.Dial(ctx, peer, name)
	if errors.Is(err, protocol.ErrSuperseded) {
		p.Retire(protocol.ErrSuperseded.Error())
	}
	if replaced, ok := errors.AsType[*protocol.ReplacedError](err); ok {
		// The other head has applied a rotation, and will not send this one the log until it has followed.
		p.adopt(replaced.Fingerprint())
		if p.Authority.Current() != link.Authority {
			return p.Dial(ctx, id, name)
		}
		p.Retire("the cluster's certificate authority has been replaced without this head")
	}
	if err != nil {
		return nil, err
	}
	stop := p.Authority.OnReplaced(link.Authority, func() { _ = conn.Close() })
	return system.OnClose(conn, func() { stop() }), nil
}

// Accept does the handshake of a connection to this head's port. The leader passes the function that answers a request
// to join. A follower passes nil, and then redirects all but other heads.
func (p *Peers) Accept(
	conn net.Conn, join func(protocol.JoinRequest) (protocol.JoinResponse, error),
) (protocol.Accepted, error) {
	link, err := p.currentLink()
	if err != nil {
		return protocol.Accepted{}, err
	}
	accepted, err := link.Accept(conn, join, p.Redirect)
	if err != nil && p.Authority.HasStaged() {
		// The other end may have hung up because it has the next authority. Dialling the other heads will show that.
		p.statusDue.Notify()
	}
	return accepted, err
}

// Transport returns a transport to the other heads. The host in a request's URL is the id of a head.
func (p *Peers) Transport() http.RoundTripper { return p.transport }

// Post sends a request as JSON to a path on another head, and returns the body of the response.
func (p *Peers) Post(ctx context.Context, id, path string, request any) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+id+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(errors.New(resp.Status), resp.Body.Close())
	}
	return resp.Body, nil
}

// SenderID returns the id of the head that sent a request, as its certificate gives it.
func SenderID(r *http.Request) string {
	return system.Unwrap(serving.Conn(r)).(*protocol.Accepted).HeadID
}
