package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// telemetry returns a node's latest measurements. They are empty while the node is not connected.
func telemetry(node *api.NodeStatus) api.Telemetry {
	if !node.Connected {
		return api.Telemetry{}
	}
	return model.WithDefault(api.Telemetry{}, node.Telemetry)
}

// checkConnections checks that the head answers and that the nodes are connected to it. If the head does not
// answer, it looks for the cause.
func (k *checker) checkConnections() {
	headErr := k.loadCluster()
	if headErr == nil {
		const remedy = `Run "purser doctor" on the node. If the node is gone for good, ` +
			`run: qmgr -c 'delete node NAME'`
		k.reportNodes(connectionProblem, remedy)
		return
	}
	unit := "purser-agent"
	if k.isHead() {
		unit = "purser-server"
	}
	k.checkLocalDaemon(unit)
	k.checkRouteToHead()
	if len(k.result.Findings) > 0 {
		return
	}
	if strings.Contains(headErr.Error(), "join") {
		k.report(headErr.Error(), joinRemedy)
	} else {
		k.report(headErr.Error(), `Try again as root, and see "journalctl -u `+unit+`".`)
	}
}

func connectionProblem(node *api.NodeStatus) string {
	switch {
	case node.Unreconciled:
		return "the agent has not reported since the restore"
	case !node.Connected && !node.Offline:
		return "not connected to the head"
	}
	return ""
}

// checkLocalDaemon checks that the daemon of a systemd unit listens on this host's socket.
func (k *checker) checkLocalDaemon(unit string) {
	conn, err := system.Dial(k.client.Socket)
	if err != nil {
		remedy := fmt.Sprintf(`Run "systemctl start %s". If that fails, "journalctl -u %[1]s" says why.`, unit)
		k.report("no daemon answers at "+k.client.Socket, remedy)
		return
	}
	_ = conn.Close()
}

// checkRouteToHead dials the head as this host's agent would, and explains a failure.
func (k *checker) checkRouteToHead() {
	id, _ := k.identity() // checkCertificates reports this error.
	if id == nil || k.isHead() {
		return
	}
	conn, err := id.DialTransfer(context.Background())
	if err == nil {
		_ = conn.Close()
		return
	}
	_, isRedirect := errors.AsType[*protocol.Redirect](err)
	_, isDNS := errors.AsType[*net.DNSError](err)
	_, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isRedirect:
		k.report(err.Error(), `Run "purser heads" on a head.`)
	case isDNS:
		k.report(err.Error(), "Put the head's name in DNS or /etc/hosts.")
	case errors.Is(err, syscall.ECONNREFUSED):
		k.report("nothing listens at "+id.Head, `Run "systemctl start purser-server" on the head.`)
	case isNetwork && !strings.Contains(err.Error(), "tls"):
		k.report(fmt.Sprintf("%s cannot be reached: %v", id.Head, console.NetworkCause(err)),
			"Check the network. To open the port, run this on the head: firewall-cmd --add-service=purser")
	default:
		k.report(fmt.Sprintf("%s: %v", id.Head, console.NetworkCause(err)),
			"Check both clocks, and that this is the head that this host joined. If the cluster is new, join again. "+
				joinRemedy)
	}
}

const (
	// skewLimit is the difference between two clocks from which it is a finding.
	skewLimit   = 5 * time.Second
	clockRemedy = "Synchronise the clocks of all hosts, for example with chronyd."
)

// skewOf returns by how many whole seconds two clocks differ.
func skewOf(millisAhead int64) time.Duration {
	return time.Duration(max(millisAhead, -millisAhead)/1000) * time.Second
}

// clockProblem describes how far a clock is from the head's, unless it is near enough.
func clockProblem(millisAhead int64) string {
	skew := skewOf(millisAhead)
	switch {
	case skew < skewLimit:
		return ""
	case millisAhead > 0:
		return fmt.Sprintf("its clock is %v ahead of the head's", skew)
	}
	return fmt.Sprintf("its clock is %v behind the head's", skew)
}

// checkClocks compares this host's clock with the head's and, if those agree, the nodes' clocks too.
func (k *checker) checkClocks() {
	if !k.requireCluster() {
		return
	}
	if problem := clockProblem(k.cluster.millisAhead); problem != "" {
		k.report(k.cluster.Host+": "+problem, clockRemedy)
		return
	}
	checkClock := func(node *api.NodeStatus) string { return clockProblem(telemetry(node).ClockSkewMillis) }
	k.reportNodes(checkClock, clockRemedy)
}

// checkCgroups checks that the nodes can confine jobs to their memory and their cores.
func (k *checker) checkCgroups() {
	if inSandbox() {
		k.skip("a sandbox does not need cgroups")
		return
	}
	if k.requireCluster() {
		k.reportNodes(cgroupProblem, `Run the agent as root from its systemd unit, with agent.cgroups = "auto". `+
			"The kernel must have these cgroup controllers enabled.")
	}
}

func cgroupProblem(node *api.NodeStatus) string {
	confinement := telemetry(node).Confinement
	if confinement == "" {
		return ""
	}
	// The text is like "v2 [cpuset memory] in PATH", and the path could contain the name of a controller.
	controllers, _, _ := strings.Cut(confinement, "]")
	var missing []string
	for _, controller := range []string{"memory", "cpuset"} {
		if !strings.Contains(controllers, controller) {
			missing = append(missing, controller)
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return "jobs get no cgroup for " + strings.Join(missing, " or ")
}

// checkHealth reports the nodes whose health checks fail.
func (k *checker) checkHealth() {
	if k.requireCluster() {
		healthProblem := func(node *api.NodeStatus) string { return node.HealthError }
		k.reportNodes(healthProblem, "Fix the fault on the node. The node then returns to service by itself.")
		k.checkQuickFailures()
	}
}

// checkVersions checks that this command and the agents are of the same release as the head.
func (k *checker) checkVersions() {
	if !k.requireCluster() {
		return
	}
	const remedy = "Install the same release on every host, the head first, and restart the daemons. Jobs keep running."
	headVersion := k.cluster.Version
	if headVersion != system.Version() {
		k.report(fmt.Sprintf("this command is version %s, but the head runs %s", system.Version(), headVersion), remedy)
	}
	versionProblem := func(node *api.NodeStatus) string {
		version := telemetry(node).Version
		if version == "" || version == headVersion {
			return ""
		}
		return "the agent runs " + version + ", but the head runs " + headVersion
	}
	k.reportNodes(versionProblem, remedy)
}
