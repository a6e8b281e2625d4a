// Package dashboard serves the web dashboard's files on a head's HTTPS listener, and passes API requests on.
package dashboard

import (
	"bytes"
	"embed"
	"net/http"
	"strings"
	"time"

	"purser/core/api/serving"
	"purser/core/model"
)

//go:embed dashboard
var files embed.FS

// OpenAPI is the document that describes the routes. "go test ./core/head/httpapi -update" writes it.
//
//go:embed openapi.json
var OpenAPI []byte

// contentSecurityPolicy lets the page load from and connect to only the head, be framed by no other page, and never
// make markup from a string.
const contentSecurityPolicy = "default-src 'none'; " +
	"script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Bearer returns a request's bearer token, or "". Purser uses no cookie, so a browser sends nothing by itself that
// another site could make use of.
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Handler serves the dashboard's files, which are the same on every cluster, and passes on other requests that have a
// token.
func Handler(routes http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	mux.HandleFunc("GET /dashboard/{file}", func(w http.ResponseWriter, r *http.Request) {
		serveFile(w, r, r.PathValue("file"))
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if Bearer(r) == "" {
			serving.Refuse(w, model.Errorf(model.BadToken,
				"the request needs the header Authorization: Bearer TOKEN; to get a token, run purser web token"))
			return
		}
		routes.ServeHTTP(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := files.ReadFile("dashboard/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+string(model.HashOf(content)[:16])+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
