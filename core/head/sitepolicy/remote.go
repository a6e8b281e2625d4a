package sitepolicy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"purser/core/api/serving"
	"purser/core/head/members"
	"purser/core/model"
	"purser/core/platform/json"
)

// EditPath is the path on which a head sends the leader the edits of its files.
const EditPath = "/heads/policy"

// editTimeout bounds the wait for a leader that hangs.
const editTimeout = time.Minute

type editRequest struct {
	// User is the user that the sending head runs as. Only that user and root can change its files.
	User  string `json:"user"`
	Edits []edit `json:"edits"`
}

type editResponse struct {
	// Version is the one in force after the edits.
	Version int64 `json:"version"`
	// Refusals has an element for each edit. It is empty if the policy now has that edit.
	Refusals []string `json:"refusals"`
}

// ownUser returns the name of the user that this head runs as.
func (k *Keeper) ownUser() string {
	account, err := k.Users.ByUID(uint32(os.Geteuid()))
	if err != nil {
		return strconv.Itoa(os.Geteuid())
	}
	return account.Name
}

// sendEdits has the leader publish some edits. After an error they may still take effect, and may be sent again.
func (k *Keeper) sendEdits(ctx context.Context, req *editRequest) (resp editResponse, err error) {
	if k.isLeading() {
		return k.mergeEdits(k.Store.ID, req)
	}
	leader, sameLeader := k.Store.Leader()
	if leader == "" || leader == k.Store.ID {
		return resp, errors.New("no head is the leader")
	}
	ctx, cancel := context.WithTimeout(ctx, editTimeout)
	defer cancel()
	defer context.AfterFunc(sameLeader, cancel)()
	body, err := k.Peers.Post(ctx, leader, EditPath, req)
	if err != nil {
		return resp, fmt.Errorf("the leader has not taken it: %w", err)
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&resp); err != nil || len(resp.Refusals) != len(req.Edits) {
		return resp, errors.New("the leader's answer cannot be read")
	}
	return resp, nil
}

// ServeEdits publishes the edits that another head sends.
func (k *Keeper) ServeEdits(w http.ResponseWriter, r *http.Request) {
	var req editRequest
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		serving.Refuse(w, model.Errorf(model.BadSyntax, "the request cannot be read: %v", err))
		return
	}
	resp, err := k.mergeEdits(members.SenderID(r), &req)
	if err != nil {
		serving.Refuse(w, err)
		return
	}
	// If this fails, the other head asks again.
	_ = json.NewEncoder(w).Encode(resp)
}
