//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/protocol"
	"purser/tests/harness"
)

// fairShare is the default policy, which backfills, and fair share by group.
const fairShare = "[scheduler.weights]\nfair_share = 1000\n[scheduler.fair_share]\nby = 'group'\n"

// site is a real head with simulated nodes, and a simulated login node through which all the users submit.
type site struct {
	*harness.Sandbox
	fleet
	root    api.Client
	address string
	login   *protocol.Identity
	session atomic.Pointer[protocol.Session]
	// serial makes names and idempotency keys unique. sent counts jobs and array members.
	serial, sent atomic.Int64
	// namesAccounts gives each job one of its user's accounts.
	namesAccounts bool
	// latest is each user's last job.
	latest [users]atomic.Pointer[model.JobRef]
}

func inParallel(workers, count int, work func(int)) {
	var group sync.WaitGroup
	var next atomic.Int64
	for range workers {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(count); i = next.Add(1) - 1 {
				work(int(i))
			}
		})
	}
	group.Wait()
}

// must panics on an error. Unlike harness.Check, any goroutine may call it.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(b *testing.B, nodes int) *site { return newSiteWithPolicy(b, nodes, fairShare) }

func newSiteWithPolicy(b *testing.B, nodes int, policy string) *site {
	s := &site{Sandbox: harness.Start(b, "--nodes 0", policy)}
	s.root = api.Client{Socket: s.Root + "/head.sock", RetryFor: time.Minute}
	s.address = s.Run(`sed -n '/listen = /{s/.*"\(.*\)"/\1/p;q}' "$PURSER_SANDBOX/hosts/head.toml"`)
	s.Run("qmgr -c 'set server query_other_jobs = true'")
	s.login = s.enrol("desk", s.Run("purser token --submit"))
	token := s.Run("purser token")
	s.nodes = make([]*node, nodes)
	inParallel(8, nodes, func(i int) {
		gpus := int64(0)
		if i >= nodes-nodes/10 {
			gpus = nodeGPUs
		}
		s.nodes[i] = s.newNode(s.enrol(fmt.Sprintf("n%05d", i), token), gpus)
	})
	ctx, cancel := context.WithCancel(context.Background())
	b.Cleanup(cancel)
	for _, n := range s.nodes {
		go n.stayConnected(ctx)
	}
	s.awaitNodes()
	s.connectLoginNode()
	return s
}

func (s *site) enrol(name, token string) *protocol.Identity {
	identity := must(protocol.OpenIdentity(filepath.Join("/run", filepath.Base(s.Dir), name)))
	identity.Membership = must(identity.Join(s.address, token, name))
	return identity
}

func (s *site) awaitNodes() {
	await(s.T, "the nodes", 50*time.Millisecond, func() bool { return s.connected.Load() == int64(len(s.nodes)) })
}

// connectLoginNode connects the login node to the head.
func (s *site) connectLoginNode() {
	session := must(s.login.Dial(context.Background(), s.login.Addresses()))
	s.T.Cleanup(func() { _ = session.Close() })
	s.session.Store(session)
}

func (s *site) head() process { return process{s.T, s.Daemon("head")} }

// post sends a user's request from the login node, and decodes the answer.
func post[A any](s *site, user int, route string, body any) (answer A) {
	stream := must(s.session.Load().Open())
	defer stream.Close()
	content := bytes.NewReader(must(json.Marshal(body)))
	request := must(http.NewRequest(http.MethodPost, "http://purser/v1/"+route, content))
	request.Header.Set(api.UserHeader, fmt.Sprint("user", user))
	request.Header.Set(api.KeyHeader, fmt.Sprint(s.serial.Add(1)))
	must(0, request.Write(stream))
	response, err := http.ReadResponse(bufio.NewReader(stream), request)
	must(0, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		panic(string(must(io.ReadAll(response.Body))))
	}
	must(0, json.NewDecoder(response.Body).Decode(&answer))
	return answer
}

// submit sends jobs in batches of up to a hundred, from the users in turn.
func (s *site) submit(jobs int, arrays bool) {
	each := min(max(jobs/users, 10), 100)
	s.sent.Add(int64(jobs))
	if arrays {
		s.sent.Add(int64(jobs / arrayEvery * (arrayMembers - 1)))
	}
	first := int(s.serial.Add(int64(jobs))) - jobs
	inParallel(8, jobs/each, func(i int) {
		user := (first/each + i) % users
		batch := mixedBatch(user, first+i*each, each, s.latest[user].Load(), arrays)
		for j := range batch.Jobs {
			if s.namesAccounts {
				batch.Jobs[j].Account = accountName(user, j%accountsPerUser)
			}
		}
		answer := post[api.BatchResponse](s, user, "jobs/batch", batch)
		s.latest[user].Store(&answer.Jobs[0].ID)
	})
}

func (s *site) counts() model.Counts { return must(s.root.Status()).Counts }

// profiled runs act. With -profiles, it saves the head's CPU profile of the first seconds, and its heap profile after.
func (s *site) profiled(name string, seconds int, act func()) {
	save := func(kind string, seconds int) {
		if *profiles == "" {
			return
		}
		const curl = `curl -s --unix-socket "$PURSER_SOCKET" -d '{"seconds": %d}' http://purser/v1/profile`
		result := s.Try(fmt.Sprintf(curl, seconds))
		var profile api.Profile
		must(0, json.Unmarshal([]byte(result.Stdout), &profile))
		must(0, os.WriteFile(filepath.Join(*profiles, name+"."+kind), profile.Data, 0o644))
	}
	var taking sync.WaitGroup
	taking.Go(func() { save("cpu", seconds) })
	act()
	taking.Wait()
	save("heap", 0)
}

func (s *site) audit() { s.Expect("purser audit", 0, "") }
