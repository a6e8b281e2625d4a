package members

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/history"
)

// StatusPath is the path on which heads exchange their Status.
const StatusPath = "/heads/greet"

const (
	// statusInterval is how often a head sends its status to each other head.
	statusInterval = time.Second
	// downAfter is how long a head may be silent before it counts as down.
	downAfter = 4 * statusInterval
)

// Status is what heads tell each other about themselves, with or without a leader.
type Status struct {
	protocol.MemberList
	Address string         `json:"address"`
	Health  api.HeadHealth `json:"health"`
	// Progress is how far the head's history and accounting files go.
	Progress history.Progress `json:"marks"`
	Now      model.Time       `json:"now"`
	// HistoryDuration is job_history_duration, in seconds. Only the leader sets it.
	HistoryDuration int64 `json:"keep,omitempty"`
	// Generation is that of the certificate authority in force on the head.
	Generation int `json:"generation,omitempty"`
	// PolicyFiles is not part of Health, because every user may read that.
	PolicyFiles api.PolicyFiles `json:"policy_files,omitzero"`
}

// HistoryStatus is the part of a head's Status that is about its history and accounting files.
type HistoryStatus struct {
	Progress history.Progress
	// Complete is true if they have no gap.
	Complete bool
	// Problem is why they were last not written, or nil.
	Problem *model.Error
	// Duration is job_history_duration if the head leads, and otherwise zero.
	Duration int64
}

// ReceivedStatus is a head's Status, and when it arrived.
type ReceivedStatus struct {
	Status
	at time.Time
}

// IsUp tells whether the status is recent.
func (s ReceivedStatus) IsUp() bool { return time.Since(s.at) < downAfter }

// LastStatus returns what another head last said. It is empty for this head, and for one that has not been heard.
func (p *Peers) LastStatus(id string) ReceivedStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received[id]
}

// statusOf is like LastStatus, but also works for this head.
func (p *Peers) statusOf(id string) ReceivedStatus {
	if id == p.Store.ID {
		return ReceivedStatus{Status: p.OwnStatus(), at: time.Now()}
	}
	return p.LastStatus(id)
}

// OwnStatus returns this head's status.
func (p *Peers) OwnStatus() Status {
	files := p.HistoryStatus()
	policy := p.PolicyStatus()
	view := p.Store.View()
	status := Status{
		MemberList:      p.List(),
		Progress:        files.Progress,
		Now:             model.At(time.Now()),
		HistoryDuration: files.Duration,
		Generation:      p.Authority.Current().Generation(),
		PolicyFiles:     policy.Files,
		Health: api.HeadHealth{
			Version:     system.Version(),
			Policy:      p.policyDigest(),
			FilesDiffer: len(policy.Files.Problems()) > 0,
			Index:       view.Index,
			Complete:    files.Complete,
			Format:      state.LatestFormat,
			FormatLevel: view.FormatLevel(),
		},
	}
	listed := model.WithDefault(model.Head{}, status.Heads.ByID(p.Store.ID))
	knownHost, _, _ := net.SplitHostPort(listed.Address)
	status.Address = advertisedAddress(p.Config.Get().Server, knownHost)
	if problem := cmp.Or(model.AsError(p.Store.CheckSpace()), files.Problem, policy.Problem); problem != nil {
		status.Health.Problem = problem.Message
	}
	return status
}

// advertisedAddress returns where others can reach a head. The configured address wins over knownHost, which is the
// host at which the head was last known.
func advertisedAddress(server config.Server, knownHost string) string {
	host := cmp.Or(server.Address, knownHost)
	if host == "" {
		return ""
	}
	_, port, _ := net.SplitHostPort(server.Listen)
	return protocol.WithPort(host, port)
}

// Run exchanges status with every other head until ctx ends. It has one exchange at most under way with each.
func (p *Peers) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	var busy syncx.Quota
	for ; ctx.Err() == nil; p.waitForStatusDue(ctx) {
		p.followAuthority()
		for _, peer := range p.List().Heads {
			if peer.ID == p.Store.ID {
				continue
			}
			release, granted := busy.Take(peer.ID, 1, 1)
			if !granted {
				continue
			}
			workers.Go(func() {
				defer release()
				last := p.LastStatus(peer.ID)
				wasUp := last.IsUp()
				err := p.exchangeStatus(ctx, peer.ID)
				// Heads refuse each other for a moment while they change to a new authority.
				isChanging := max(last.Generation, 1) != p.Authority.Current().Generation()
				if err != nil && wasUp && !isChanging && ctx.Err() == nil {
					p.Log.Warn("peer unreachable", "head", peer.Name, "error", err)
				}
			})
		}
	}
}

func (p *Peers) waitForStatusDue(ctx context.Context) {
	select {
	case <-p.statusDue:
	case <-time.After(statusInterval):
	case <-ctx.Done():
	}
}

// exchangeStatus sends this head's status to another head, and records the one that comes back.
func (p *Peers) exchangeStatus(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, downAfter)
	defer cancel()
	body, err := p.Post(ctx, id, StatusPath, p.OwnStatus())
	if err != nil {
		return err
	}
	defer body.Close()
	var status Status
	if err := json.NewDecoder(body).Decode(&status); err != nil {
		return err
	}
	p.recordStatus(id, status)
	return nil
}

// ServeStatus records the status that another head sends, and responds with this head's.
func (p *Peers) ServeStatus(w http.ResponseWriter, r *http.Request) {
	var status Status
	if err := json.NewDecoder(r.Body).Decode(&status); err != nil {
		return
	}
	p.recordStatus(SenderID(r), status)
	// If this fails, the other head asks again.
	_ = json.NewEncoder(w).Encode(p.OwnStatus())
}

// recordStatus takes note of another head's status, and of its list of heads if that is newer.
func (p *Peers) recordStatus(id string, status Status) {
	// A disk that cannot be written shows in this head's own status.
	_ = p.updateList(status.MemberList)
	heads := p.List().Heads
	if len(heads) > 0 && heads.ByID(p.Store.ID) == nil {
		p.Retire("this head has been removed from the cluster")
	}
	peer := heads.ByID(id)
	if peer == nil {
		return
	}
	if !p.LastStatus(id).IsUp() {
		p.Log.Info("peer reachable", "head", peer.Name)
	}
	status.Health.ClockSkewMillis = int64(status.Now - model.At(time.Now()))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.received[id] = ReceivedStatus{Status: status, at: time.Now()}
}
