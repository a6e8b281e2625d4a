package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// maxSlots bounds a node's cores and GPUs.
const maxSlots = 1 << 20

// NodeTable builds the attributes of a node as TORQUE shows them. Changes go through them in every dialect.
func NodeTable() Attributes[api.NodeStatus] {
	type N = api.NodeStatus
	available := amounts("resources_available", func(n *N) *resource.List { return &n.Available }, hostResourcesOnly)
	// Cores and GPUs are shown as np and gpus.
	available.show = func(n *N) []Field {
		return resourceFields(n.Available.Without(resource.Cores).Without(resource.GPUs), true)
	}
	return Attributes[N]{
		rows: []attribute[N]{
			{
				name:      "state",
				show:      showNodeState,
				edit:      editNodeState,
				operator:  true,
				valueType: TextValue,
				meaning: "Set `offline` to drain the node, and `free` to bring it back. " +
					"Purser adds `down`, and `job-exclusive` for a full node.",
			},
			derived("power_state", func(*N) string { return "Running" }).
				means("Always `Running`."),
			slotCount("np", resource.Cores).
				means("How many cores the node offers. It is the same setting as `resources_available.ncpus`."),
			list("properties", func(n *N) *[]string { return &n.Properties }, checkProperty).
				means("Labels that jobs can request, such as `fast` in `-l nodes=2:fast`."),
			derived("ntype", func(*N) string { return "cluster" }).
				means("Always `cluster`."),
			jobsAttribute("jobs", func(j api.NodeJob) bool { return !j.Fenced && !j.Lent }).
				means("The jobs that run on the node, each as `SLOTS/JOB`."),
			jobsAttribute("suspended", func(j api.NodeJob) bool { return !j.Fenced && j.Lent }).
				means("The suspended jobs, whose cores other jobs may use meanwhile."),
			jobsAttribute("fenced", func(j api.NodeJob) bool { return j.Fenced }).
				means("Old jobs whose cores stay unused until the node confirms that their processes have gone."),
			derived("status", statusLine).
				means("The agent's last report: memory, load, sessions and version."),
			text("note", func(n *N) *string { return &n.Note }).forOperators().
				means("A note for people, such as why the node is offline."),
			derived("reboot", RebootStage).
				means("How far a `purser reboot` of the node has come."),
			derived("avoided", describeAvoidance).
				means("Which jobs avoid the node because jobs have failed quickly there, with the evidence."),
			slotCount("gpus", resource.GPUs).
				means("How many GPUs the node offers. It is the same setting as `resources_available.ngpus`."),
			text("queue", func(n *N) *string { return &n.Queue }).
				means("Ties the node to a queue. The node runs only that queue's jobs, and they run only on tied " +
					"nodes."),
			scalar("sharing", func(n *N) *model.Sharing { return &n.Sharing }, formatSharing, parseSharing).
				byDefault("scheduler.node_access").
				means("Which jobs may share the node: `shared`, `singleuser` or `singlejob`."),
			derived("resv", func(n *N) string { return strings.Join(n.Reservations, ",") }).
				means("The reservations that include the node."),
			available.
				means("What the node offers of a resource. A value set here overrides the agent's report."),
			derivedResources("resources_assigned", func(n *N) resource.List { return n.Assigned }).
				means("How much of a resource is allocated to the node's jobs."),
		},
		obsolete: "mom mom_service_port mom_manager_port port pbs_version pcpus",
	}
}

// showNodeState counts the state as a setting only if it is offline. The other states follow from the node.
func showNodeState(n *api.NodeStatus) []Field {
	return []Field{{Items: n.States(), Setting: n.Offline}}
}

// editNodeState takes a node offline or brings it back. Bringing it back cancels a reboot.
func editNodeState(n *api.NodeStatus, edit model.Edit, _ resource.Catalog) error {
	states := strings.Split(strings.ToLower(edit.Value), ",")
	for _, state := range states {
		if edit.Op != model.Unset && !slices.Contains([]string{"offline", "free", "down", "job-exclusive"}, state) {
			return model.Errorf(model.BadValue, "%q is neither offline nor free", state)
		}
	}
	offline := slices.Contains(states, "offline")
	switch {
	case edit.Op == model.Unset || edit.Op == model.Remove && offline || edit.Op == model.Assign && states[0] == "free":
		n.Offline = false
		n.Reboot = nil
	case offline:
		n.Offline = true
		if n.Reboot != nil {
			n.Reboot = &api.Reboot{By: n.Reboot.By, From: n.Reboot.From, StayOffline: true}
		}
	default:
		return model.Errorf(model.BadValue,
			"only offline can be set or cleared; the node itself reports the other states")
	}
	return nil
}

// slotCount returns the attribute np or gpus, TORQUE's short name for resources_available.ncpus or ngpus.
func slotCount(name, resourceName string) attribute[api.NodeStatus] {
	return attribute[api.NodeStatus]{
		name:        name,
		valueType:   NumberValue,
		defaultText: "as the agent reports",
		show: func(n *api.NodeStatus) []Field {
			count := n.Capacity().Get(resourceName)
			configured := n.Available.Has(resourceName)
			if count == 0 && !configured {
				return nil
			}
			return textField(decimal(count), configured)
		},
		edit: func(n *api.NodeStatus, edit model.Edit, catalog resource.Catalog) error {
			edit.Resource = resourceName
			values, err := editResources(n.Available, edit, catalog, hostResourcesOnly)
			if err != nil {
				return err
			}
			n.Available = values
			return nil
		},
	}
}

// hostResourcesOnly refuses a resource that a node cannot offer.
func hostResourcesOnly(catalog resource.Catalog, value resource.Value) error {
	switch {
	case !catalog.Definition(value.Name).OnNodes():
		return model.Errorf(model.BadValue, "a node can only have resources that are defined with the flag h")
	case value.Name == resource.Cores && value.Amount < 1:
		return model.Errorf(model.BadValue, "a node must have at least one core; to stop using it, take it offline")
	case (value.Name == resource.Cores || value.Name == resource.GPUs) && value.Amount > maxSlots:
		return model.Errorf(model.BadValue, "more than the limit of %d", maxSlots)
	}
	return nil
}

func formatSharing(sharing model.Sharing) string { return string(sharing) }

// parseSharing reads Purser's words for how a node is shared, and those of OpenPBS.
func parseSharing(text string) (model.Sharing, error) {
	sharing := model.Sharing(strings.ToLower(text))
	switch {
	case sharing == "default_shared":
		return model.Shared, nil
	case sharing == "force_excl" || sharing == "force_exclhost":
		return model.SingleJob, nil
	case sharing.Valid():
		return sharing, nil
	}
	return "", model.Errorf(model.BadValue, "%q is not one of shared, singleuser and singlejob", text)
}

func checkProperty(property string) error {
	if !resource.ValidLabel(property) {
		return model.Errorf(model.BadValue, "%q is not a property: use letters, digits, _, . and -", property)
	}
	return nil
}

// RebootStage says how far a node's reboot has come. It is empty unless a reboot has been asked for.
func RebootStage(n *api.NodeStatus) string {
	switch {
	case n.Reboot == nil:
		return ""
	case n.HealthError != "" && (n.Boot != n.Reboot.From || len(n.Jobs) == 0):
		return "waiting for it to be healthy: " + n.HealthError
	case n.Boot == n.Reboot.From && len(n.Jobs) > 0:
		return fmt.Sprintf("waiting for its jobs to end (%d)", len(n.Jobs))
	}
	return "rebooting"
}

// describeAvoidance says which jobs avoid a node, and why. It is empty if none does.
func describeAvoidance(n *api.NodeStatus) string {
	if n.Suspicion == nil {
		return ""
	}
	var parts []string
	if n.Suspicion.TriedLast {
		parts = append(parts, "by all jobs that fit elsewhere: "+n.Suspicion.Shared.String())
	} else if n.Suspicion.Shared != nil {
		parts = append(parts, "no longer by all jobs, to see whether it has recovered: "+n.Suspicion.Shared.String())
	}
	for _, avoidance := range n.Suspicion.Avoided {
		parts = append(parts, fmt.Sprintf("by like jobs until %s: %s", avoidance.Until, avoidance.Evidence))
	}
	return strings.Join(parts, "; ")
}

// jobsAttribute returns a read-only attribute that lists some of a node's jobs, each as SLOTS/JOB.
func jobsAttribute(name string, wanted func(api.NodeJob) bool) attribute[api.NodeStatus] {
	return derived(name, func(n *api.NodeStatus) string {
		var jobs []string
		for _, job := range n.Jobs {
			if wanted(job) {
				jobs = append(jobs, job.Slots.String()+"/"+job.ID.On(n.Server))
			}
		}
		return strings.Join(jobs, ",")
	})
}

// statusLine shows what a node's agent last reported, in the form of TORQUE's attribute status.
func statusLine(n *api.NodeStatus) string {
	t := n.Telemetry
	if t == nil || !n.Connected {
		return ""
	}
	var sessions, jobs []string
	for _, job := range n.Reported {
		jobs = append(jobs, job.ID.On(n.Server))
		if job.Session != 0 {
			sessions = append(sessions, strconv.Itoa(job.Session))
		}
	}
	line := "opsys=linux,uname=" + strings.ReplaceAll(cmp.Or(t.Uname, "unknown"), ",", " ")
	if sessions != nil {
		line += ",sessions=" + strings.Join(sessions, " ")
	}
	line += fmt.Sprintf(",nsessions=%d", len(sessions))
	if m := t.Memory; m != nil {
		total := m.Total + m.SwapTotal
		available := m.Available + m.SwapFree
		line += fmt.Sprintf(",totmem=%dkb,availmem=%dkb,physmem=%dkb", total>>10, available>>10, m.Total>>10)
	}
	if t.CPUs > 0 {
		line += fmt.Sprintf(",ncpus=%d", t.CPUs)
	}
	if t.Load != nil {
		line += fmt.Sprintf(",loadave=%.2f", *t.Load)
	}
	if t.NetBytes != nil {
		line += fmt.Sprintf(",netload=%d", *t.NetBytes)
	}
	line += fmt.Sprintf(",state=free,version=%s,rectime=%d", t.Version, t.At/1000)
	return line + ",jobs=" + strings.Join(jobs, " ")
}
