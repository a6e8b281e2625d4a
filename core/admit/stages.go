package admit

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/model"
)

// maxStages bounds the files that one job stages in and out.
const maxStages = 256

// resolveStages checks the files that a job stages in and out, and gives each the enrolled name of its host. The
// default host is the one that the job was submitted from.
func (a Admitter) resolveStages(spec *model.Spec) error {
	if len(spec.StageIn)+len(spec.StageOut) > maxStages {
		return model.Errorf(model.TooLarge,
			"stagein and stageout name more than the limit of %d files; name their directory", maxStages)
	}
	spec.StageIn = slices.Clone(spec.StageIn)
	spec.StageOut = slices.Clone(spec.StageOut)
	for _, stages := range [][]model.Stage{spec.StageIn, spec.StageOut} {
		for i, stage := range stages {
			if err := model.CheckText(stage.String()); err != nil {
				return err
			}
			if stage.Local == "" || stage.Remote == "" || strings.ContainsAny(stage.Local+stage.Remote, "*?") {
				return model.Errorf(model.BadValue,
					"%s: name one file or directory on each side, without wildcards", stage)
			}
			stages[i].Host = a.enrolledName(cmp.Or(stage.Host, spec.SubmitHost))
			if stages[i].Host == "" {
				return model.Errorf(model.BadValue, "%s: %s is not a host of this cluster", stage, stage.Host)
			}
		}
	}
	return nil
}

// enrolledName returns the name under which the cluster knows a host, or "" if it does not know it.
func (a Admitter) enrolledName(host string) string {
	if head := a.State.Heads.Named(host); head != nil {
		return head.Name
	}
	if model.SameHost(host, a.State.Server.Name) {
		return a.State.Server.Name
	}
	for known := range a.State.Hosts.Keys() {
		if model.SameHost(host, known) {
			return known
		}
	}
	return ""
}
