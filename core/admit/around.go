package admit

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/model"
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
	if model.SameHost(name, g.State.Server.Name) {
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
