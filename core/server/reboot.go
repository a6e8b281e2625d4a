package server

import (
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
)

func (s *server) reboot(who caller, request *api.Reboot) (answer api.Rebooting, err error) {
	if !who.manager {
		return answer, who.refuse("reboot nodes")
	}
	_, err = s.commitFresh(who.key, func(view *store.View) (command state.Command, _ model.Blobs, err error) {
		verb := "reboot "
		if answer.Nodes, err = view.ChooseNodes(request.Nodes...); request.Cancel {
			verb = "cancel the reboot of "
		}
		command.Reboot = &state.Reboot{Nodes: answer.Nodes, By: who.String(), Over: request.Cancel}
		command.Attribution = who.attribution(verb + model.NameRanges(answer.Nodes))
		return command, nil, err
	})
	s.agents.wake(answer.Nodes)
	return answer, err
}
