package admin

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"purser/core/api"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/sim"
	"purser/core/sim/workload"
)

// simulationInput is a workload, and the cluster that it is to run on.
type simulationInput struct {
	// source says where the workload came from.
	source   string
	workload *sim.Workload
	site     sim.Site
	// recordedNodes has the nodes that a trace or the accounting files tell of.
	recordedNodes []model.Node
}

// readInput reads the jobs and the cluster that the options name.
func (o *simulateOptions) readInput(client *api.Client) (*simulationInput, error) {
	in := &simulationInput{}
	if o.cluster {
		site, err := readSite(client)
		if err != nil {
			return nil, err
		}
		in.site = site
	}
	if err := o.readJobs(client, in); err != nil {
		return nil, err
	}
	if o.parts != 0 {
		in.workload.Keep(o.part, o.parts)
		in.source += fmt.Sprintf(", part %d of %d", o.part, o.parts)
	}
	if len(in.workload.Jobs) == 0 {
		problem := in.source + ": there is no job to replay"
		for _, dropped := range in.workload.Dropped.List() {
			problem += fmt.Sprintf("; %s dropped: %s", model.Plural(dropped.Jobs, "job"), dropped.Cause)
		}
		return nil, errors.New(problem)
	}
	if !o.cluster {
		in.site = sim.NewSite(in.workload)
		in.site.Nodes = in.recordedNodes
	} else if !o.live {
		workload.ForPast(&in.site, in.workload)
	}
	if err := o.replaceNodes(&in.site); err != nil {
		return nil, err
	}
	return in, nil
}

// readSite reads this cluster's nodes, queues and settings. It refuses anyone but an operator, because others would
// see only some of the jobs.
func readSite(client *api.Client) (sim.Site, error) {
	// Only operators may read the hooks' store, so this request serves as the test.
	_, err := client.ListStore()
	if model.HasCode(err, model.Forbidden) {
		return sim.Site{}, errors.New("only an operator may simulate this cluster")
	}
	if err != nil {
		return sim.Site{}, err
	}
	return workload.ReadSite(client)
}

// readJobs fills in the workload and its source, and any recorded nodes.
func (o *simulateOptions) readJobs(client *api.Client, in *simulationInput) error {
	switch {
	case o.live:
		return o.readLive(client, in)
	case o.history != 0:
		return o.readHistory(client, in)
	case o.swf != "":
		return o.readTrace(in)
	}
	return o.readAccounting(in)
}

func (o *simulateOptions) readLive(client *api.Client, in *simulationInput) (err error) {
	in.source = "The jobs of " + in.site.Server.Name + " now"
	in.workload, err = workload.ReadLive(client, &in.site, o.assumedWalltime)
	return err
}

func (o *simulateOptions) readHistory(client *api.Client, in *simulationInput) error {
	cluster, err := client.Cluster()
	if err != nil {
		return err
	}
	since := max(cluster.Now.Plus(-o.history), 0)
	in.source = "The history of " + in.site.Server.Name
	in.workload, err = workload.ReadHistory(client, in.site.Catalog, since)
	return err
}

func (o *simulateOptions) readTrace(in *simulationInput) error {
	file, err := readInputFile(o.swf)
	if err != nil {
		return err
	}
	trace, procs, err := workload.ReadSWF(file.Name, file.Text, o.procs)
	if err != nil {
		return err
	}
	if procs == 0 && o.usesRecordedNodes() {
		return fmt.Errorf("%s: the header has no MaxProcs; give --procs N", o.swf)
	}
	in.source = filepath.Base(o.swf)
	in.workload = trace
	in.recordedNodes = workload.Machine(procs)
	return nil
}

func (o *simulateOptions) readAccounting(in *simulationInput) (err error) {
	reader := workload.Accounting{Catalog: in.site.Catalog}
	for _, path := range expandDirs(o.accounting) {
		file, err := readInputFile(path)
		if err != nil {
			return err
		}
		if err := reader.Read(file.Name, file.Text); err != nil {
			return err
		}
	}
	in.source = strings.Join(o.accounting, ", ")
	in.workload, in.recordedNodes, err = reader.Workload()
	if err != nil {
		return err
	}
	if o.usesRecordedNodes() {
		const note = "each node's size is taken from the most that its jobs used at once (--nodes overrides this): "
		in.workload.Notes = append(in.workload.Notes, note+sim.DescribeNodes(in.recordedNodes))
	}
	return nil
}

// usesRecordedNodes tells whether the nodes come from the input files, and not from this cluster or --nodes.
func (o *simulateOptions) usesRecordedNodes() bool { return !o.cluster && o.nodes == nil }

// replaceNodes applies --nodes, in which like= may name one of the nodes that are replaced.
func (o *simulateOptions) replaceNodes(site *sim.Site) error {
	if o.nodes == nil {
		return nil
	}
	original := site.Nodes
	site.Nodes = nil
	for _, text := range o.nodes {
		if err := site.AddNodes(text, original); err != nil {
			return pbstext.Usagef("--nodes %s: %v", text, err)
		}
	}
	return nil
}
