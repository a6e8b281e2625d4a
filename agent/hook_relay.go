package agent

import (
	"context"
	"net/http"
	"path/filepath"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/platform/system"
)

// startHookRelay passes the requests of this node's hooks to the head, until ctx ends. Only the agent's own user can
// open the socket. The requests are made as root on this node, also if the agent runs as another user.
func (a *agent) startHookRelay(ctx context.Context) error {
	path := a.dir.HookSocket()
	if err := system.MakeDir(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	socket, err := system.Listen(path, 0o600)
	if err != nil {
		return err
	}
	proxy := a.newProxy()
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/hooks/node/", func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(api.UserHeader, "root")
		proxy.ServeHTTP(w, r)
	})
	go func() {
		if err := serving.Serve(ctx, socket, routes, a.log); err != nil {
			a.log.Error("hooks can no longer reach the head", "error", err)
		}
	}()
	return nil
}
