package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/vipeer-cdn/vipeer/node/operate"
	"github.com/vipeer-cdn/vipeer/planner/jobs"
)

// callTime limits a call that moves a job's data.
const callTime = time.Hour

type jobRequest struct {
	ID int `json:"id"`
}

type storedInput struct {
	Name string `json:"name"`
}

// Routes adds the calls for jobs to a node's API.
func (s *Service) Routes(routes operate.Routes) {
	post := func(name string, handler http.HandlerFunc) {
		routes.Post(name, func(w http.ResponseWriter, r *http.Request) {
			controller := http.NewResponseController(w)
			_, _ = controller.SetReadDeadline(time.Now().Add(callTime)), controller.SetWriteDeadline(time.Now().Add(callTime))
			handler(w, r)
		})
	}
	routes.Get("jobs", func(r *http.Request) (any, error) {
		a, err := s.ask(context.WithoutCancel(r.Context()), question{List: true}) // The server's time for reading would end it early.
		return a.Listing, err
	})
	routes.Get("jobs/{id}", func(r *http.Request) (any, error) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		return s.Show(context.WithoutCancel(r.Context()), id)
	})
	post("jobs", operate.WithBody(s.Submit))
	post("jobs/cancel", operate.WithBody(func(ctx context.Context, r jobRequest) (*Detail, error) { return s.Cancel(ctx, r.ID) }))
	post("jobs/input", s.takeInput)
	post("jobs/result", s.giveResult)
}

func (s *Service) takeInput(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength < 1 || r.ContentLength > operate.MostRequestBytes {
		operate.Respond(w, nil, operate.BadRequestf("a blob needs a Content-Length of up to %d MiB", operate.MostRequestBytes>>20))
		return
	}
	name := newInputName()
	operate.Respond(w, storedInput{name}, s.put(r.Context(), name, r.Body, r.ContentLength))
}

func (s *Service) giveResult(w http.ResponseWriter, r *http.Request) {
	var request jobRequest
	var job *Detail
	err := operate.Decode(w, r, &request)
	if err == nil {
		job, err = s.Show(r.Context(), request.ID)
	}
	if err == nil && job.Err() != nil {
		err = operate.BadRequestf("%w", job.Err())
	}
	var sent int64
	if err == nil {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		sent, err = io.Copy(struct{ io.Writer }{w}, s.Result(r.Context(), job))
	}
	if err != nil && sent > 0 {
		panic(http.ErrAbortHandler) // A part must not pass for the whole.
	} else if err != nil {
		operate.Respond(w, nil, err)
	}
}

// A Client calls a node's API for jobs.
type Client struct{ *operate.Client }

// Storer returns one for the input of a job.
func (c Client) Storer(ctx context.Context) jobs.Storer {
	return func(stored []byte) (string, error) {
		input, err := operate.Call[storedInput](ctx, c.Client, "jobs/input", stored)
		return input.Name, err
	}
}

// Submit is Service.Submit.
func (c Client) Submit(ctx context.Context, job Submission) (*Detail, error) {
	return operate.Call[Detail](ctx, c.Client, "jobs", job)
}

// List returns the jobs and the workers.
func (c Client) List(ctx context.Context) (*Listing, error) {
	return operate.Call[Listing](ctx, c.Client, "jobs", nil)
}

// Show is Service.Show.
func (c Client) Show(ctx context.Context, id int) (*Detail, error) {
	return operate.Call[Detail](ctx, c.Client, fmt.Sprint("jobs/", id), nil)
}

// Cancel is Service.Cancel.
func (c Client) Cancel(ctx context.Context, id int) (*Detail, error) {
	return operate.Call[Detail](ctx, c.Client, "jobs/cancel", jobRequest{id})
}

// Result passes on the lines of a job that is done.
func (c Client) Result(ctx context.Context, id int, read func(io.Reader) error) error {
	return c.Stream(ctx, "jobs/result", jobRequest{id}, read)
}
