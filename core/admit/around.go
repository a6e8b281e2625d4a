package admit

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

const maxStages = 256

func (g Gate) settleStages(spec *model.Spec) error {
	if len(spec.StageIn)+len(spec.StageOut) > maxStages {
		return model.Errorf(model.TooLarge, "stagein and stageout name more than the limit of %d files; name their directory", maxStages)
	}
	spec.StageIn, spec.StageOut = slices.Clone(spec.StageIn), slices.Clone(spec.StageOut)
	for _, stages := range [][]model.Stage{spec.StageIn, spec.StageOut} {
		for i, stage := range stages {
			stages[i].Host = g.knownHost(cmp.Or(stage.Host, spec.SubmitHost))
			switch err := model.CheckText(stage.String()); {
			case err != nil:
				return err
			case stage.Local == "" || stage.Remote == "" || strings.ContainsAny(stage.Local+stage.Remote, "*?"):
				return model.Errorf(model.BadValue, "%s: name one file or directory on each side, without wildcards", stage)
			case stages[i].Host == "":
				return model.Errorf(model.BadValue, "%s: %s is not a host of this cluster", stage, stage.Host)
			}
		}
	}
	return nil
}

// knownHost is a host's name as it was enrolled, or empty.
func (g Gate) knownHost(name string) string {
	if head := g.State.Heads.Named(name); head != nil {
		return head.Name
	} else if model.SameHost(name, g.State.Server.Name) {
		return g.State.Server.Name
	}
	for known := range g.State.Hosts.Keys() {
		if model.SameHost(name, known) {
			return known
		}
	}
	return ""
}

func settleInteractive(submit *state.Submit) error {
	if submit.Spec.Interactive && submit.Array != nil {
		return model.Errorf(model.BadArray, "an array cannot be interactive")
	}
	submit.Spec.NoRerun = submit.Spec.NoRerun || submit.Spec.Interactive
	return nil
}

// settleReservation sends a job to a reservation's queue or, if it has none, keeps it to its nodes and back until it opens.
func (g Gate) settleReservation(spec *model.Spec, id string) error {
	if id == "" {
		return nil
	}
	for r := range g.State.Reservations.Values() {
		guest := *spec
		guest.Queue, guest.Resources = cmp.Or(spec.Queue, g.State.Server.DefaultQueue), spec.Given
		switch group, _, _ := strings.Cut(r.ID, "."); {
		case r.Over() || !r.Is(id, g.State.Server.Name) && id != group:
			continue
		case r.Guests == nil:
			spec.Queue = r.ID
		case !r.Guests.Include(&guest):
			return model.Errorf(model.Forbidden, "reservation %s is not for this job", r.ID)
		default:
			var hosts []string
			for _, plot := range r.Plots {
				hosts = append(hosts, plot.Node)
			}
			if !spec.Given.Has(resource.HostList) {
				spec.Given = spec.Given.With(resource.Value{Name: resource.HostList, Type: resource.String, Text: strings.Join(hosts, "+")})
			}
			spec.NotBefore = max(spec.NotBefore, r.Next().Start)
		}
		return nil
	}
	return model.Errorf(model.UnknownReservation, "there is no reservation %q", id)
}
