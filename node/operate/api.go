package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// APIPath is where the API lies on an admin listener.
const APIPath = "/api/v1/"

const (
	// MostRequestBytes limits the body of a call.
	MostRequestBytes = 32 << 20
	// Calls with and without the token are limited apart, so that strangers cannot keep an operator out.
	mostCalls      = 32
	progressPeriod = 200 * time.Millisecond
)

// A line is one of a response that shows progress. The last has a Result or an Error.
type line[T any] struct {
	Progress *T     `json:"progress,omitempty"`
	Result   *T     `json:"result,omitempty"`
	Error    string `json:"error,omitempty"`
}

// API returns the handler for APIPath. admits judges a token, which the further calls need.
func (a *Agent) API(admits func(token string) bool, further map[string]http.HandlerFunc) http.Handler {
	mux, reading, changing := http.NewServeMux(), make(chan struct{}, mostCalls), make(chan struct{}, mostCalls)
	get := func(name string, do func(*http.Request) (any, error)) {
		mux.HandleFunc("GET "+APIPath+name, limited(reading, func(w http.ResponseWriter, r *http.Request) {
			result, err := do(r)
			Respond(w, result, err)
		}))
	}
	post := func(name string, handler http.HandlerFunc) {
		mux.HandleFunc("POST "+APIPath+name, guarded(admits, limited(changing, handler)))
	}
	mux.HandleFunc("GET "+APIPath+"node", func(w http.ResponseWriter, _ *http.Request) { Respond(w, a.Report(), nil) })
	get("status", func(r *http.Request) (any, error) { return a.Status(r.Context()), nil })
	get("explain", func(r *http.Request) (any, error) {
		viewer, err := netip.ParseAddr(r.FormValue("viewer"))
		if err != nil && r.FormValue("viewer") != "" {
			return nil, BadRequestf("the viewer %.80q is no IP address", r.FormValue("viewer"))
		}
		return a.Explain(r.Context(), r.FormValue("url"), viewer, r.FormValue("edge"))
	})
	post("reload", func(w http.ResponseWriter, r *http.Request) {
		nodes, err := a.ReloadAll(r.Context())
		Respond(w, ReloadResult{nodes}, err)
	})
	post("logs", WithBody(a.Logs))
	post("purge", WithBody(a.Purge))
	post("revoke", WithBody(a.Revoke))
	get("revocations", func(*http.Request) (any, error) {
		lists, _ := a.Keys.Revocations()
		return Revocations{lists}, nil
	})
	post("drain", withProgress(a.Drain))
	post("prefetch", withProgress(a.Prefetch))
	get("plan", func(r *http.Request) (any, error) { return a.PlanStatus(r.Context()) })
	post("plan", withProgress(a.Make))
	post("plan/apply", WithBody(a.Apply))
	post("plan/announce", WithBody(a.Announce))
	post("views", WithBody(a.Import))
	get("overview", func(r *http.Request) (any, error) {
		seconds, _ := strconv.ParseInt(r.FormValue("seconds"), 10, 64)
		from, _ := strconv.ParseInt(r.FormValue("from"), 10, 64)
		return a.Overview(r.Context(), seconds, from), nil
	})
	for name, handler := range further {
		post(name, handler)
	}
	a.analytics.Routes(Routes{get, post})
	return mux
}

// Routes add calls to the API: those that anybody may make, and those that need the token.
type Routes struct {
	Get  func(name string, do func(*http.Request) (any, error))
	Post func(name string, handler http.HandlerFunc)
}

// A ReloadResult says what each node made of its file.
type ReloadResult struct {
	Nodes []Outcome `json:"nodes"`
}

func guarded(admits func(string) bool, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fault := "this call needs the admin token, as Authorization: Bearer TOKEN"
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && admits(token) {
			next(w, r)
			return
		} else if token != "" {
			fault = "that is not the admin token whose hash this node has; `vipeer keys status` says which nodes lack the newest keys"
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		write(w, http.StatusUnauthorized, line[any]{Error: fault})
	}
}

func limited(turns chan struct{}, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			next(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			write(w, http.StatusTooManyRequests, line[any]{Error: fmt.Sprintf("this node is busy with %d calls, which is the limit", mostCalls)})
		}
	}
}

// Decode reads the JSON of a call.
func Decode(w http.ResponseWriter, r *http.Request, into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, MostRequestBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return BadRequestf("the body must be a JSON object of up to %d MiB: %w", MostRequestBytes>>20, err)
	} else if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return BadRequestf("the body must be one JSON object, and nothing after it")
	}
	return nil
}

// Respond writes a result as JSON, or else an error with its status.
func Respond(w http.ResponseWriter, result any, err error) {
	switch _, callers := errors.AsType[badRequest](err); {
	case err == nil:
		write(w, http.StatusOK, result)
	case callers:
		write(w, http.StatusBadRequest, line[any]{Error: err.Error()})
	default:
		write(w, http.StatusServiceUnavailable, line[any]{Error: err.Error()})
	}
}

func write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// WithBody makes a handler for a call whose request and result are JSON.
func WithBody[Request, Result any](do func(context.Context, Request) (*Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var result *Result
		err := Decode(w, r, &request)
		if err == nil {
			result, err = do(r.Context(), request)
		}
		Respond(w, result, err)
	}
}

// withProgress answers with lines of JSON, for as long as the work takes.
func withProgress[Request, Result any](do func(context.Context, Request, func(*Result)) (*Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := Decode(w, r, &request); err != nil {
			Respond(w, nil, err)
			return
		}
		controller, sent := http.NewResponseController(w), time.Time{}
		_ = controller.SetReadDeadline(time.Time{})
		send := func(l line[Result]) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			sent = time.Now()
			_ = controller.SetWriteDeadline(sent.Add(time.Minute))
			_ = json.NewEncoder(w).Encode(l)
			_ = controller.Flush()
			_ = controller.SetWriteDeadline(time.Time{})
		}
		_ = controller.SetWriteDeadline(time.Time{})
		result, err := do(r.Context(), request, func(progress *Result) {
			if time.Since(sent) >= progressPeriod {
				send(line[Result]{Progress: progress})
			}
		})
		switch {
		case err == nil:
			send(line[Result]{Result: result})
		case sent.IsZero():
			Respond(w, nil, err)
		default:
			send(line[Result]{Error: err.Error()})
		}
	}
}
