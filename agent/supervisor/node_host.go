package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/lua"
)

// hookHeadTimeout is how long one call of a hook may wait for the head. It outlasts the election of another leader.
const hookHeadTimeout = 15 * time.Second

// HookSocket returns the path of the socket on which the agent passes the requests of hooks to the head.
func (d Dir) HookSocket() string { return filepath.Join(string(d), "hooks", "head.sock") }

// NodeHost answers the queries that any hook on a node may make. It serves one call of one handler.
type NodeHost struct {
	Dir   Dir
	Users *userdb.Directory
	// Source is the handler's file and line.
	Source string
	// Job is the job of the call, if it has one.
	Job *model.JobID

	// store caches the keys that the call has read.
	store map[string]model.StoreValue
	// waited is how long the call has waited for the head.
	waited time.Duration
}

// Answer is the lua.Host of the call.
func (h *NodeHost) Answer(q lua.Query) (answer lua.Answer, err error) {
	switch q.Kind {
	case lua.AskGroups:
		answer.Words, err = h.Users.GroupNames(q.Subject, q.Name)
		return answer, err
	case lua.ReadStore, lua.AskScript, lua.DrainNode, lua.ResumeNode:
		began := time.Now()
		left := hookHeadTimeout - h.waited
		client := &api.Client{Socket: h.Dir.HookSocket(), RetryFor: left, Deadline: began.Add(left)}
		answer, err = h.askHead(client, q)
		h.waited += time.Since(began)
		if model.HasCode(err, model.Unavailable) {
			err = fmt.Errorf("the head has not answered this hook within %.0f seconds", hookHeadTimeout.Seconds())
		}
		return answer, err
	}
	return answer, lua.ErrOnlyOnHead
}

func (h *NodeHost) askHead(client *api.Client, q lua.Query) (answer lua.Answer, err error) {
	switch {
	case q.Kind == lua.ReadStore:
		answer.Value, err = h.read(client, q.Name)
		return answer, err
	case q.Kind == lua.AskScript && h.Job == nil:
		return answer, errors.New("the call is not about a job")
	case q.Kind == lua.AskScript:
		resp, err := client.ReadScriptForNode(*h.Job)
		return lua.Answer{Script: resp.Script}, err
	}
	drain := api.NodeDrain{By: h.Source, Reason: q.Name, Resume: q.Kind == lua.ResumeNode, Job: h.Job}
	resp, err := client.DrainForNode(drain)
	if resp.Refusal != "" {
		answer.Words = []string{resp.Refusal}
	}
	return answer, err
}

// read returns a key of the store. Within one call, a key keeps the value that it had when it was first read.
func (h *NodeHost) read(client *api.Client, key string) (model.StoreValue, error) {
	const maxKeys = 1000
	if value, known := h.store[key]; known {
		return value, nil
	}
	if err := (model.StoreWrite{Key: key}).Check(); err != nil {
		return model.StoreValue{}, err
	}
	if len(h.store) == maxKeys {
		return model.StoreValue{}, fmt.Errorf("one call of a hook on a node may read at most %d keys", maxKeys)
	}
	value, err := client.ReadStoreForNode(key)
	if err != nil {
		return model.StoreValue{}, err
	}
	if h.store == nil {
		h.store = map[string]model.StoreValue{}
	}
	h.store[key] = model.StoreValue(value)
	return h.store[key], nil
}
