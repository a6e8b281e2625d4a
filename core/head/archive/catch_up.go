package archive

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/head/members"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/store/accounting"
)

// CatchUpPath is the path on which a head asks another for the history that it lacks.
const CatchUpPath = "/heads/past"

// catchUp fills a gap in this head's files from a head that is further on. It avoids asking the leader first.
func (a *Archiver) catchUp(ctx context.Context) error {
	if a.Writer.Complete() {
		return nil
	}
	heads := slices.Clone(a.Peers.List().Heads)
	leader, _ := a.Store.Leader()
	if len(heads) > 0 && heads[0].ID == leader {
		slices.Reverse(heads)
	}
	var lastErr error
	for _, peer := range heads {
		status := a.Peers.LastStatus(peer.ID)
		own := a.Writer.Progress()
		isAhead := status.Progress.Jobs > own.Jobs || status.Progress.Entries > own.Entries
		if !status.IsUp() || !isAhead {
			continue
		}
		lastErr = a.Writer.CatchUp(func(req accounting.CatchUpRequest) (io.ReadCloser, error) {
			return a.fetch(ctx, peer.ID, req)
		})
		if a.Writer.Complete() {
			a.Log.Info("history fetched", "from", peer.Name, "jobs", a.Writer.Progress().Jobs-own.Jobs)
			return nil
		}
	}
	return lastErr
}

// fetch asks another head for history. The response may take any time, but is cut off if that head goes down.
func (a *Archiver) fetch(ctx context.Context, id string, req accounting.CatchUpRequest) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && a.Peers.LastStatus(id).IsUp() {
			syncx.Sleep(ctx, time.Second)
		}
	}()
	body, err := a.Peers.Post(ctx, id, CatchUpPath, req)
	if err != nil {
		cancel()
		return nil, err
	}
	return cancelOnClose{ReadCloser: body, cancel: cancel}, nil
}

// cancelOnClose is the body of a response, which cancels the request's context when it is closed.
type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}

// ServeCatchUp sends another head the history that it lacks. A head that has been removed gets nothing.
func (a *Archiver) ServeCatchUp(w http.ResponseWriter, r *http.Request) {
	if _, known := a.Peers.Find(members.SenderID(r)); !known {
		return
	}
	// The HTTP server's own deadline is too short for a long history.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.BackupTime))
	if err := a.export(w, r.Body); err != nil {
		a.Log.Warn("cannot send another head the history", "error", err)
	}
}

func (a *Archiver) export(w io.Writer, body io.Reader) error {
	var req accounting.CatchUpRequest
	if err := json.NewDecoder(body).Decode(&req); err != nil {
		return err
	}
	return a.Writer.Export(w, req)
}
