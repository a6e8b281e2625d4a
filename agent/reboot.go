package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// reboot needs a.mu. It acts once on each order.
func (a *agent) reboot(order string) {
	if order == "" || order != a.boot() {
		if a.rebooting = false; a.rebootFailure != "" {
			a.rebootFailure = ""
			a.changed.Raise()
		}
		return
	} else if a.rebooting {
		return
	}
	a.rebooting = true
	a.log.Warn("rebooting, at the head's order", "node", a.identity.Name)
	// A sandbox's node must never take the real machine with it.
	if a.isSandbox() {
		a.memory = rand.Text()
		_ = a.keep(a.books.Stamp()) // A restarted agent would only look rebooted again.
		a.changed.Raise()
		return
	}
	go func() {
		settings := a.config.Get().Agent
		ctx, cancel := context.WithTimeout(context.Background(), settings.ScriptTimeout.Duration())
		defer cancel()
		command := exec.CommandContext(ctx, settings.RebootCommand[0], settings.RebootCommand[1:]...)
		command.WaitDelay = time.Second
		if output, err := command.CombinedOutput(); err != nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.rebootFailure = strings.TrimSuffix(fmt.Sprintf("agent.reboot_command failed: %v: %.200s", err, strings.TrimSpace(string(output))), ": ")
			a.changed.Raise()
		}
	}()
}

// boot changes whenever the node may have forgotten its runs. It needs a.mu.
func (a *agent) boot() string { return a.kernelBoot + "/" + a.memory }
