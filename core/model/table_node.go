package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/resource"
)

// maxSlots bounds a node's cores and GPUs.
const maxSlots = 1 << 20

// NodeTable is the attributes of a node.
func NodeTable() Table[NodeStatus] {
	type N = NodeStatus
	available := resources("resources_available", func(n *N) *resource.List { return &n.Available }, true, hostResourcesOnly)
	available.show = func(n *N) []Field {
		return resourceFields(n.Available.Without(resource.Cores).Without(resource.GPUs), true)
	}
	return Table[N]{
		rows: []attribute[N]{
			{torque: "state", show: showNodeState, edit: editNodeState, operator: true},
			derived("power_state", func(*N) string { return "Running" }),
			slotCount("np", resource.Cores),
			list("properties", func(n *N) *[]string { return &n.Properties }, checkProperty),
			derived("ntype", func(*N) string { return "cluster" }),
			derived("jobs", func(n *N) string { return n.jobList(func(j NodeJob) bool { return !j.Fenced && !j.Lent }) }),
			derived("suspended", func(n *N) string { return n.jobList(func(j NodeJob) bool { return !j.Fenced && j.Lent }) }),
			derived("fenced", func(n *N) string { return n.jobList(func(j NodeJob) bool { return j.Fenced }) }),
			derived("status", (*N).statusLine),
			text("note", func(n *N) *string { return &n.Note }).alias("comment").forOperators(),
			derived("reboot", (*N).RebootStage),
			slotCount("gpus", resource.GPUs),
			text("queue", func(n *N) *string { return &n.Queue }),
			scalar("sharing", func(n *N) *Sharing { return &n.Sharing }, func(s Sharing) string { return string(s) }, parseSharing),
			derived("resv", func(n *N) string { return strings.Join(n.Reservations, ",") }),
			available,
			derivedResources("resources_assigned", func(n *N) resource.List { return n.Assigned }),
		},
		obsolete: "mom mom_service_port mom_manager_port port pbs_version pcpus",
	}
}

// A dump holds the state only if it is offline, which is the one state that is a setting.
func showNodeState(n *NodeStatus) []Field { return []Field{{Items: n.States(), Setting: n.Offline}} }

func editNodeState(n *NodeStatus, edit Edit, _ resource.Catalog) error {
	states := strings.Split(strings.ToLower(edit.Value), ",")
	for _, state := range states {
		if edit.Op != Unset && !slices.Contains([]string{"offline", "free", "down", "job-exclusive"}, state) {
			return Errorf(BadValue, "%q is neither offline nor free", state)
		}
	}
	switch offline := slices.Contains(states, "offline"); {
	case edit.Op == Unset || edit.Op == Remove && offline || edit.Op == Assign && states[0] == "free":
		n.Offline, n.Reboot = false, nil
	case offline:
		if n.Offline = true; n.Reboot != nil {
			n.Reboot = &Reboot{n.Reboot.By, n.Reboot.From, true}
		}
	default:
		return Errorf(BadValue, "only offline can be set or cleared; the other states follow from the node")
	}
	return nil
}

// slotCount is TORQUE's short name for resources_available.ncpus or ngpus.
func slotCount(name, resourceName string) attribute[NodeStatus] {
	return attribute[NodeStatus]{
		torque: name,
		show: func(n *NodeStatus) []Field {
			count, configured := n.Capacity().Get(resourceName), n.Available.Has(resourceName)
			if count == 0 && !configured {
				return nil
			}
			return one(decimal(count), configured)
		},
		edit: func(n *NodeStatus, edit Edit, catalog resource.Catalog) error {
			edit.Resource = resourceName
			values, err := editResources(n.Available, edit, catalog, hostResourcesOnly)
			if err == nil {
				n.Available = values
			}
			return err
		},
	}
}

func hostResourcesOnly(catalog resource.Catalog, value resource.Value) error {
	switch {
	case !catalog.Definition(value.Name).OnNodes():
		return Errorf(BadValue, "nodes offer only resources with the flag h")
	case value.Name == resource.Cores && value.Amount < 1:
		return Errorf(BadValue, "a node has at least one core; take it offline instead")
	case (value.Name == resource.Cores || value.Name == resource.GPUs) && value.Amount > maxSlots:
		return Errorf(BadValue, "more than the limit of %d", maxSlots)
	}
	return nil
}

// parseSharing also takes the words of OpenPBS.
func parseSharing(text string) (Sharing, error) {
	switch sharing := Sharing(strings.ToLower(text)); {
	case sharing == "default_shared":
		return Shared, nil
	case sharing == "force_excl" || sharing == "force_exclhost":
		return SingleJob, nil
	case sharing.Valid():
		return sharing, nil
	}
	return "", Errorf(BadValue, "%q is not one of shared, singleuser and singlejob", text)
}

func checkProperty(property string) error {
	if !resource.ValidLabel(property) {
		return Errorf(BadValue, "%q is not a property: use letters, digits, _, . and -", property)
	}
	return nil
}

// RebootStage is empty unless a reboot has been asked for.
func (n *NodeStatus) RebootStage() string {
	switch {
	case n.Reboot == nil:
		return ""
	case n.Ailment != "" && (n.Boot != n.Reboot.From || len(n.Jobs) == 0):
		return "waiting for it to be healthy: " + n.Ailment
	case n.Boot == n.Reboot.From && len(n.Jobs) > 0:
		return fmt.Sprintf("waiting for its jobs to end (%d)", len(n.Jobs))
	}
	return "rebooting"
}

func (n *NodeStatus) jobList(wanted func(NodeJob) bool) string {
	var jobs []string
	for _, job := range n.Jobs {
		if wanted(job) {
			jobs = append(jobs, job.Slots.String()+"/"+job.ID.On(n.Server))
		}
	}
	return strings.Join(jobs, ",")
}

func (n *NodeStatus) statusLine() string {
	t := n.Telemetry
	if t == nil || !n.Connected {
		return ""
	}
	var sessions, jobs []string
	for _, job := range n.Reported {
		if jobs = append(jobs, job.ID.On(n.Server)); job.Session != 0 {
			sessions = append(sessions, strconv.Itoa(job.Session))
		}
	}
	line := "opsys=linux,uname=" + strings.ReplaceAll(cmp.Or(t.Uname, "unknown"), ",", " ")
	if sessions != nil {
		line += ",sessions=" + strings.Join(sessions, " ")
	}
	line += fmt.Sprintf(",nsessions=%d", len(sessions))
	if m := t.Memory; m != nil {
		line += fmt.Sprintf(",totmem=%dkb,availmem=%dkb,physmem=%dkb", (m.Total+m.SwapTotal)>>10, (m.Available+m.SwapFree)>>10, m.Total>>10)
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
	return line + fmt.Sprintf(",state=free,version=%s,rectime=%d,jobs=%s", t.Version, t.At/1000, strings.Join(jobs, " "))
}
