package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/core/api"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
	"purser/core/users"
)

// reach asks the head once, and has the check skipped if it does not answer.
func (v *visit) reach() bool {
	if !v.asked {
		before := model.At(time.Now())
		if v.cluster, v.unreachable = v.client.Cluster(); v.unreachable == nil {
			// The head read its clock at some moment in between.
			v.ahead = int64(min(max(v.cluster.Now, before), model.At(time.Now())) - v.cluster.Now)
			v.nodes, v.unreachable = v.client.Nodes()
		}
		v.asked, v.nodes = true, slices.DeleteFunc(v.nodes, func(n model.NodeStatus) bool { return !v.cluster.OnHead && !v.isHead() && n.Name != v.cluster.Host })
	}
	if v.unreachable != nil {
		v.Skipped = "it needs the head"
	}
	return v.unreachable == nil
}

// sample is empty for a node that is away.
func sample(node *model.NodeStatus) model.Telemetry {
	if !node.Connected {
		return model.Telemetry{}
	}
	return model.Or(model.Telemetry{}, node.Telemetry)
}

func (v *visit) head() {
	if v.reach() {
		v.findOnNodes(`Run "purser doctor" there. If it is gone for good: qmgr -c 'delete node NAME'`, func(node *model.NodeStatus) string {
			if node.Unreconciled {
				return "not heard from since the restore"
			}
			return map[bool]string{false: "not connected"}[node.Connected || node.Offline]
		})
		return
	}
	v.Skipped = ""
	unit := map[bool]string{true: "purser-server", false: "purser-agent"}[v.isHead()]
	conn, err := system.Dial(v.client.Socket)
	if err != nil {
		v.find(fmt.Sprintf(`Run "systemctl start %s". If that fails, "journalctl -u %[1]s" says why.`, unit), "no daemon answers at %s", v.client.Socket)
	} else {
		_ = conn.Close()
	}
	if v.dialHead(); len(v.Findings) == 0 && strings.Contains(v.unreachable.Error(), "join") {
		v.find(joinAgain, "%v", v.unreachable)
	} else if len(v.Findings) == 0 {
		v.find(`Try again as root, and see "journalctl -u `+unit+`".`, "%v", v.unreachable)
	}
}

func (v *visit) dialHead() {
	id, _ := v.identity() // The certificates have a check of their own.
	if id == nil || v.isHead() {
		return
	}
	conn, err := id.DialCarry(context.Background())
	_, unknown := errors.AsType[*net.DNSError](err)
	_, isReferral := errors.AsType[*link.Referral](err)
	_, unrouted := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		_ = conn.Close()
	case isReferral:
		v.find(`Run "purser heads" on a head.`, "%v", err)
	case unknown:
		v.find("Put the head's name in DNS or /etc/hosts.", "%v", err)
	case errors.Is(err, syscall.ECONNREFUSED):
		v.find(`Run "systemctl start purser-server" on the head.`, "nothing listens at %s", id.Head)
	case unrouted && !strings.Contains(err.Error(), "tls"):
		v.find("Check the network, and on the head open the port: firewall-cmd --add-service=purser", "%s cannot be reached: %v", id.Head, err)
	default:
		v.find("Check that it is the head which this host joined, and both clocks. If it is a new cluster: "+joinAgain, "%s: %v", id.Head, err)
	}
}

const mostSkew, clockRemedy = 5000, "Keep all clocks in step, with chronyd for one."

func (v *visit) clock() {
	describe := func(ahead int64) string {
		if max(ahead, -ahead) < mostSkew {
			return ""
		}
		return fmt.Sprintf("its clock is %v %s the head's", time.Duration(max(ahead, -ahead)/1000)*time.Second, map[bool]string{true: "ahead of", false: "behind"}[ahead > 0])
	}
	if !v.reach() {
		return
	} else if problem := describe(v.ahead); problem != "" {
		v.find(clockRemedy, "%s: %s", v.cluster.Host, problem)
	} else {
		v.findOnNodes(clockRemedy, func(node *model.NodeStatus) string { return describe(sample(node).Ahead) })
	}
}

func (v *visit) cgroups() {
	if os.Getenv("PURSER_SANDBOX") != "" {
		v.Skipped = "a sandbox does not need them"
	} else if v.reach() {
		v.findOnNodes(`Run the agent as root from its unit, with agent.cgroups = "auto", on a kernel that has these controllers on.`, func(node *model.NodeStatus) string {
			found := sample(node).Confinement
			lacking := slices.DeleteFunc([]string{"memory", "cpuset"}, func(controller string) bool {
				controllers, _, _ := strings.Cut(found, "]")
				return found == "" || strings.Contains(controllers, controller)
			})
			if len(lacking) == 0 {
				return ""
			}
			return "jobs get no cgroup for " + strings.Join(lacking, " or ")
		})
	}
}

func (v *visit) health() {
	if v.reach() {
		v.findOnNodes("Mend that on the node, which then comes back by itself.", func(node *model.NodeStatus) string { return node.Ailment })
	}
}

func (v *visit) users() {
	const most, slow, remedy = 50, 2 * time.Second, "Check /etc/nsswitch.conf, and SSSD or LDAP: getent passwd NAME must work on every host."
	names := []string{"root"}
	if v.isHead() && os.Geteuid() == 0 {
		names = append(names, v.settings.Server.HookUser)
	}
	lines, _ := v.client.Jobs(api.JobQuery{}) // The way to the head has a check of its own.
	for _, line := range lines {
		if job := line.Job; job != nil && job.State != model.Finished && len(names) < most && !slices.Contains(names, job.Owner) {
			names = append(names, job.Owner)
		}
	}
	var directory users.Directory
	for _, name := range names {
		began := time.Now()
		if _, err := directory.ByName(name); err != nil {
			v.find(remedy, "%v", err)
		}
		if took := time.Since(began); took > slow {
			v.find(remedy, "looking up %s took %v", name, took.Round(time.Second))
			return
		}
	}
}

func (v *visit) versions() {
	if !v.reach() {
		return
	}
	const remedy = "Install one release everywhere, the head first, and restart its daemons. Jobs go on meanwhile."
	if v.cluster.Version != system.Version() {
		v.find(remedy, "this command is of %s, and the head runs %s", system.Version(), v.cluster.Version)
	}
	v.findOnNodes(remedy, func(node *model.NodeStatus) string {
		if version := sample(node).Version; version != "" && version != v.cluster.Version {
			return "the agent runs " + version + ", and the head " + v.cluster.Version
		}
		return ""
	})
}
