package tests

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// A test cannot set a clock or run another release, so a mock head reports such nodes.
func TestDoctorFindsClockSkewOtherVersionsAndUnknownUsers(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	node := func(name, version string, ahead int64) api.NodeStatus {
		return api.NodeStatus{
			Node:      api.Node{Name: name},
			Connected: true,
			Telemetry: &api.Telemetry{Version: version, ClockSkewMillis: ahead, Confinement: "v2 [cpuset] in /memory"},
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/cluster", func(w http.ResponseWriter, _ *http.Request) {
		cluster := api.Cluster{Name: "head", Host: "head", OnHead: true, Version: "9", Now: model.At(time.Now())}
		_ = json.NewEncoder(w).Encode(cluster)
	})
	mux.HandleFunc("/v1/nodes", func(w http.ResponseWriter, _ *http.Request) {
		nodes := []api.NodeStatus{node("n1", "8", 0), node("n2", "8", 100), node("n3", "9", -90_000)}
		_ = json.NewEncoder(w).Encode(nodes)
	})
	mux.HandleFunc("/v1/jobs", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"job": {"id": "1", "owner": "no-such-user", "state": "queued"}} {"end": true}`))
	})
	listener, err := net.Listen("unix", shell.Dir+"/no.sock")
	harness.Check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.Start()
	defer server.Close()
	shell.Write("etc/purser.toml", "state_dir = '"+shell.Dir+"/state'")
	for check, says := range map[string]string{
		"clock": `\AFAIL  clock: n3: its clock is 1m30s behind the head's\n.*chronyd.*\n\z`,
		"versions": `but the head runs 9\n.*\n` +
			`FAIL  versions: n\[1-2\]: the agent runs 8, but the head runs 9\n.*the head first`,
		"cgroups":      `n\[1-3\]: jobs get no cgroup for memory\n`,
		"users":        `"no-such-user" is not known.*\n.*nsswitch`,
		"certificates": `is not a head, and has not joined a cluster\n.*purser join`,
	} {
		shell.Expect("purser doctor --etc etc --only "+check, 1, says)
	}
}
