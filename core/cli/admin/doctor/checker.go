package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
)

// These are the usual reasons to skip a check.
const (
	needsHead = "the head does not answer"
	needsRoot = "only root can run this check"
)

// checker holds what the checks share, and collects the result of the one that is running.
type checker struct {
	client *api.Client
	// etc is the configuration directory.
	etc string
	// cfg is this host's configuration. If configErr is set, it lacks the settings that could not be loaded.
	cfg       *config.Config
	configErr error

	// The first check that needs the head sets these two.
	cluster    *clusterInfo
	clusterErr error

	result Result
	// reported has the problems that all checks so far have found.
	reported []string
}

// clusterInfo is what the head has told about the cluster.
type clusterInfo struct {
	api.Cluster
	// nodes has every node if this host is a head, and otherwise only this host.
	nodes []api.NodeStatus
	// millisAhead is how far this host's clock is ahead of the head's.
	millisAhead int64
}

// newChecker loads the configuration in etc, or the host's if etc is empty. If that is faulty, it makes do with as
// much as it can load, so that the other checks can still run.
func newChecker(client *api.Client, etc string) *checker {
	files := config.HostFiles(etc)
	k := &checker{client: client, etc: filepath.Dir(files[0])}
	k.cfg, k.configErr = config.Load(files...)
	if k.configErr == nil {
		return k
	}
	var err error
	k.cfg, err = config.Load(files[1:]...)
	if err != nil {
		k.cfg, _ = config.Load() // With no files, this gives the defaults.
	}
	return k
}

func (k *checker) isHead() bool { return system.IsDir(k.cfg.HeadDir()) }

// inSandbox tells whether the command runs inside purser sandbox.
func inSandbox() bool { return os.Getenv("PURSER_SANDBOX") != "" }

// skip records why the running check cannot be made.
func (k *checker) skip(reason string) { k.result.Skipped = reason }

// report adds a finding to the running check.
func (k *checker) report(problem, remedy string) {
	k.result.Findings = append(k.result.Findings, Finding{Problem: problem, Remedy: remedy})
	k.reported = append(k.reported, problem)
}

// reportNodes adds one finding for each group of nodes that have the same problem. problemOf returns an empty string
// for a node that has none.
func (k *checker) reportNodes(problemOf func(*api.NodeStatus) string, remedy string) {
	var problems []string
	nodesWith := map[string][]string{}
	for i := range k.cluster.nodes {
		node := &k.cluster.nodes[i]
		problem := problemOf(node)
		if problem == "" {
			continue
		}
		if nodesWith[problem] == nil {
			problems = append(problems, problem)
		}
		nodesWith[problem] = append(nodesWith[problem], node.Name)
	}
	for _, problem := range problems {
		k.report(model.NameRanges(nodesWith[problem])+": "+problem, remedy)
	}
}

// loadCluster sets k.cluster, or returns why it cannot. Only the first call asks the head.
func (k *checker) loadCluster() error {
	if k.cluster == nil && k.clusterErr == nil {
		k.cluster, k.clusterErr = k.fetchCluster()
	}
	return k.clusterErr
}

// requireCluster is like loadCluster, but skips the running check and returns false if the head does not answer.
func (k *checker) requireCluster() bool {
	if k.loadCluster() != nil {
		k.skip(needsHead)
		return false
	}
	return true
}

func (k *checker) fetchCluster() (*clusterInfo, error) {
	sent := model.At(time.Now())
	cluster, err := k.client.Cluster()
	if err != nil {
		return nil, err
	}
	received := model.At(time.Now())
	// The head read its clock at some moment between those two. Assume the one that gives the smallest skew.
	localNow := min(max(cluster.Now, sent), received)
	nodes, err := k.client.Nodes()
	if err != nil {
		return nil, err
	}
	if !cluster.OnHead && !k.isHead() {
		nodes = slices.DeleteFunc(nodes, func(n api.NodeStatus) bool { return n.Name != cluster.Host })
	}
	return &clusterInfo{Cluster: cluster, nodes: nodes, millisAhead: int64(localNow - cluster.Now)}, nil
}
