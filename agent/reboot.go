package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"purser/core/protocol"
)

// reconcileReboot reboots the node, once, if the desired state asks for that. The head names the boot that it wants to
// end, so that its order lapses as soon as the node has rebooted.
func (a *agent) reconcileReboot(desired protocol.DesiredState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if desired.Reboot == "" || desired.Reboot != a.bootIDLocked() {
		a.rebooting = false
		if a.rebootError != "" {
			a.rebootError = ""
			a.reportDue.Notify()
		}
		return
	}
	if a.rebooting {
		return
	}
	a.rebooting = true
	a.log.Warn("rebooting, as the head has requested", "node", a.identity.Name)
	// A sandbox's node must never reboot the real machine, so it only changes its boot id.
	if a.isSandbox() {
		a.stateID = rand.Text()
		_ = a.saveStateLocked(desired.Position) // If this fails, a restarted agent merely looks rebooted again.
		a.reportDue.Notify()
		return
	}
	go a.runRebootCommand()
}

// runRebootCommand runs agent.reboot_command. If that fails, the node reports the failure as its health error.
func (a *agent) runRebootCommand() {
	settings := a.config.Get().Agent
	ctx, cancel := context.WithTimeout(context.Background(), settings.ScriptTimeout.Duration())
	defer cancel()
	command := exec.CommandContext(ctx, settings.RebootCommand[0], settings.RebootCommand[1:]...)
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if err == nil {
		return
	}
	message := fmt.Sprintf("agent.reboot_command failed: %v: %.200s", err, strings.TrimSpace(string(output)))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rebootError = strings.TrimSuffix(message, ": ")
	a.reportDue.Notify()
}
