package resource

import (
	"fmt"
	"slices"
	"strings"
)

// Names of the built-in resources that Purser acts on.
const (
	Nodes          = "nodes"
	Select         = "select"
	Place          = "place"
	Procs          = "procs"
	WholeNodes     = "size"
	Cores          = "ncpus"
	NodeCount      = "nodect"
	CoreCount      = "procct"
	Mem            = "mem"
	MemPerCore     = "pmem"
	GPUs           = "ngpus"
	TorqueGPUs     = "gpus"
	Swap           = "swap"
	QoS            = "qos"
	PreemptTargets = "preempt_targets"
	Walltime       = "walltime"
	SoftWalltime   = "soft_walltime"
	Ranks          = "mpiprocs"
	Threads        = "ompthreads"
	Host           = "host"
	Arch           = "arch"
	Vnode          = "vnode"
	Feature        = "feature"
	HostList       = "hostlist"
	NeedNodes      = "neednodes"
	AccessPolicy   = "naccesspolicy"
	OpSys          = "opsys"
	Partition      = "partition"
	Software       = "software"
	Other          = "other"

	// These limit a running job, and have no part in placing it.
	CPUTime        = "cput"
	ProcessCPUTime = "pcput"
	VMem           = "vmem"
	ProcessVMem    = "pvmem"
	FileSize       = "file"
	Nice           = "nice"
	// MemLimit is the most memory that a job may use if it asks for none. It follows from resources_max.
	MemLimit = "mem_limit"
)

// Definition describes a resource.
type Definition struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Flags are those of OpenPBS: h means that nodes offer it, n that it is counted on nodes, f that only the first
	// chunk counts it, q that it is counted on queues and the server, r that users may not set it, and i that they
	// may not see it either.
	Flags string `json:"flags,omitempty"`
	// Inert is true of a resource that Purser does not act on. A user may ask for one only if the site lists it in
	// ignored_resources.
	Inert bool `json:"-"`
}

// OnNodes tells whether nodes offer the resource.
func (d Definition) OnNodes() bool { return strings.Contains(d.Flags, "h") }

// CountedOnNodes tells whether a job uses up a node's amount.
func (d Definition) CountedOnNodes() bool { return strings.ContainsAny(d.Flags, "nf") }

// Counted tells whether jobs use the resource up, so that the ledger counts it.
func (d Definition) Counted() bool { return strings.ContainsAny(d.Flags, "nfq") }

// Restricted tells whether only defaults and hooks may set the resource, and never users.
func (d Definition) Restricted() bool { return strings.ContainsAny(d.Flags, "ri") }

// Hidden tells whether the resource is left out when an ordinary user is shown a job.
func (d Definition) Hidden() bool { return strings.Contains(d.Flags, "i") }

// SortFlags puts a resource's flags in the order in which qmgr shows them.
func SortFlags(flags string) (sorted string) {
	for _, flag := range "hqnfri" {
		if strings.ContainsRune(flags, flag) {
			sorted += string(flag)
		}
	}
	return sorted
}

var namePattern = pattern(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// Validate checks a site's definition.
func (d Definition) Validate() error {
	switch {
	case !namePattern().MatchString(d.Name):
		return fmt.Errorf("%q is not a resource name: use a letter, then letters, digits, _ or -", d.Name)
	case !slices.Contains([]Type{Long, Float, Size, Boolean, String, StringArray}, d.Type):
		return fmt.Errorf("type %q is not one of long, float, size, boolean, string and string_array", d.Type)
	case strings.Trim(d.Flags, "hnfqri") != "":
		return fmt.Errorf("flag %q has a letter other than h, n, f, q, r and i", d.Flags)
	case d.Counted() && !d.Type.Numeric():
		return fmt.Errorf("a %s cannot be counted (flag %s)", d.Type, d.Flags)
	case d.CountedOnNodes() && !d.OnNodes():
		return fmt.Errorf("flag %s also needs the letter h, because the resource is counted on nodes", d.Flags)
	}
	return nil
}

var builtins = []Definition{
	{Name: Nodes, Type: String},
	{Name: Select, Type: String},
	{Name: Place, Type: String},
	{Name: Procs, Type: Long},
	{Name: WholeNodes, Type: Long},
	{Name: Cores, Type: Long, Flags: "hnq"},
	{Name: NodeCount, Type: Long, Flags: "qr"},
	{Name: CoreCount, Type: Long, Flags: "r"},
	{Name: Mem, Type: Size, Flags: "hnq"},
	{Name: MemPerCore, Type: Size},
	{Name: GPUs, Type: Long, Flags: "hnq"},
	{Name: TorqueGPUs, Type: Long},
	{Name: Swap, Type: Size, Flags: "hnq"},
	{Name: QoS, Type: String},
	{Name: PreemptTargets, Type: StringArray},
	{Name: Walltime, Type: Duration},
	{Name: SoftWalltime, Type: Duration, Flags: "r"},
	{Name: Ranks, Type: Long},
	{Name: Threads, Type: Long},
	{Name: Host, Type: String},
	{Name: Vnode, Type: String},
	{Name: Feature, Type: String},
	{Name: HostList, Type: String},
	{Name: NeedNodes, Type: String, Flags: "r"},
	{Name: AccessPolicy, Type: String},
	{Name: CPUTime, Type: Duration},
	{Name: ProcessCPUTime, Type: Duration},
	{Name: VMem, Type: Size},
	{Name: ProcessVMem, Type: Size},
	{Name: FileSize, Type: Size},
	{Name: Nice, Type: Long},
	{Name: MemLimit, Type: Size, Flags: "r"},
	{Name: Arch, Type: String},
	{Name: OpSys, Type: String},
	{Name: Partition, Type: String},
	{Name: Software, Type: String},
	{Name: Other, Type: String, Inert: true},
}

// Builtin tells whether every cluster has the resource.
func Builtin(name string) bool {
	_, found := find(builtins, name)
	return found
}

// Ignorable tells whether a site may list a resource in ignored_resources.
func Ignorable(name string) bool {
	ignorable := []string{Arch, OpSys, Partition, Software, Other, QoS}
	return !Builtin(name) || slices.Contains(ignorable, strings.ToLower(name))
}

// MayBePriced tells whether a name is that of a built-in resource that is counted, or could be one of the site's own.
func MayBePriced(name string) bool {
	d, builtin := find(builtins, name)
	return !builtin || d.Name == name && d.Counted()
}

// Catalog is the resources that a site has defined. Its look-ups also find the built-in ones.
type Catalog []Definition

func find(definitions []Definition, name string) (Definition, bool) {
	for _, d := range definitions {
		if strings.EqualFold(d.Name, name) {
			return d, true
		}
	}
	return Definition{}, false
}

// Lookup finds a resource by name, ignoring case. Its error says what was probably meant, if it can.
func (c Catalog) Lookup(name string) (Definition, error) {
	if d := c.Definition(name); d.Name != "" {
		return d, nil
	}
	return Definition{}, errorf(UnknownName, name, "no such resource%s", c.adviceFor(name))
}

// Definition is Lookup that returns the zero Definition for an unknown name.
func (c Catalog) Definition(name string) Definition {
	if d, found := find(c, name); found {
		return d
	}
	d, _ := find(builtins, name)
	return d
}

// Parse reads one resource value.
func (c Catalog) Parse(name, text string) (Value, error) {
	d, err := c.Lookup(name)
	if err != nil {
		return Value{}, err
	}
	return d.Type.Parse(d.Name, text)
}

// Amounts converts a bundle to a list. It leaves out any resource that has since been deleted, which a fenced
// allocation may still hold.
func (c Catalog) Amounts(bundle Bundle) (list List) {
	for name, n := range bundle.All() {
		if kind := c.Definition(name).Type; kind.Numeric() {
			list = append(list, Number(name, kind, n))
		}
	}
	return list
}
