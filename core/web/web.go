// Package web is a head's HTTPS listener, and the dashboard's files.
package web

import (
	"bytes"
	"embed"
	"net/http"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
)

//go:embed dashboard
var dashboard embed.FS

// OpenAPI describes the routes. A test of the server writes it.
//
//go:embed openapi.json
var OpenAPI []byte

// policy lets the page load and ask only the head, be framed by no other, and never make markup from a string.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Bearer is the token that a request has, or empty. There is no cookie, so a browser sends nothing that another site could make use of.
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Handler serves the dashboard's files, which are the same on every cluster, and passes on other requests that have a token.
func Handler(routes http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	mux.HandleFunc("GET /dashboard/{file}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Cache-Control", "no-store"); Bearer(r) == "" {
			api.Refuse(w, model.Errorf(model.BadToken, "the request needs the header Authorization: Bearer TOKEN; purser web token makes one"))
		} else {
			routes.ServeHTTP(w, r)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := dashboard.ReadFile("dashboard/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+string(model.HashOf(content)[:16])+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
