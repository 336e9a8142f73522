package console

import (
	"context"
	"sync"
	"time"

	"devrunner/broker/internal/clients"
	"devrunner/broker/internal/owner"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

// serving is the one frontend that the page can start. It outlives the tab, but not the console.
type serving struct {
	paths endpoint.Paths
	log   noticeLog

	mutex   sync.Mutex
	current *frontend
}

type frontend struct {
	*owner.Serving
	startedAt time.Time
	cancel    context.CancelFunc
	// ended is closed once failure is set.
	ended   chan struct{}
	failure error
}

// terms is what the owner chose to serve. An empty folder stands for the registered projects.
type terms struct {
	Folder      string `json:"folder"`
	ReadOnly    bool   `json:"readOnly"`
	AllowCommit bool   `json:"allowCommit"`
}

type startRequest struct {
	terms
	Port uint16 `json:"port"`
}

// servingState leaves the grant's terms to the broker, where a command can change them too.
type servingState struct {
	Home      string    `json:"home"`
	GrantID   string    `json:"grantId"`
	URL       string    `json:"url"`
	Token     string    `json:"token"`
	StartedAt time.Time `json:"startedAt"`
	// Failure says why the last frontend ended by itself.
	Failure *explanation `json:"failure,omitempty"`
	Notices []notice     `json:"notices"`
}

func (f *frontend) isRunning() bool {
	if f == nil {
		return false
	}
	select {
	case <-f.ended:
		return false
	default:
		return true
	}
}

func (s *serving) start(request startRequest) (struct{}, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.current.isRunning() {
		return struct{}{}, fault.Conflict("ALREADY_SERVING", "This console is serving already.").Then("Stop it first.")
	}
	ctx, cancel := context.WithCancel(context.Background())
	served, err := owner.Serve(ctx, s.paths, owner.ServeOptions{
		Grant: &pb.Grant{Folder: request.Folder, ReadOnly: request.ReadOnly, AllowCommit: request.AllowCommit && request.Folder != ""},
		Host:  "127.0.0.1", Port: int(request.Port), Log: &s.log,
	})
	if err != nil {
		cancel()
		return struct{}{}, err
	}
	started := &frontend{Serving: served, startedAt: time.Now(), cancel: cancel, ended: make(chan struct{})}
	s.current = started
	s.log.add("Started serving " + served.Server.URL)
	go func() {
		defer cancel()
		started.failure = served.Wait()
		s.log.add("Stopped serving " + served.Server.URL)
		close(started.ended)
	}()
	return struct{}{}, nil
}

func (s *serving) stop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.current != nil {
		s.current.cancel()
		<-s.current.ended
		s.current = nil
	}
}

func (s *serving) describe() servingState {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	state := servingState{Home: s.paths.Home, Notices: s.log.recent()}
	if f := s.current; f.isRunning() {
		state.GrantID, state.URL, state.Token, state.StartedAt = f.Grant.GetId(), f.Server.URL, f.Server.Token, f.startedAt
	} else if f != nil {
		state.Failure = explain(f.failure)
	}
	return state
}

type snippetsRequest struct {
	terms
	Client string `json:"client"`
}

type snippetsResult struct {
	// IsStdio means that the client starts devrunner itself, and so does not use the console's port.
	IsStdio  bool              `json:"isStdio"`
	Snippets []clients.Snippet `json:"snippets"`
	Prompt   string            `json:"prompt"`
}

// snippets connects a client to the running frontend if it can, and else has it serve the same terms over stdio.
func (s *serving) snippets(request snippetsRequest) (result snippetsResult, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	result.Prompt = owner.ConnectionPrompt(&pb.Grant{Folder: request.Folder})
	result.IsStdio = !s.current.isRunning() || request.Client == clients.ClaudeDesktop
	var server clients.Server
	if !result.IsStdio {
		server = s.current.Server
	} else if server, err = request.stdio(s.paths); err != nil {
		return result, err
	}
	result.Snippets, err = clients.Config(request.Client, server)
	return result, err
}

func (t terms) stdio(paths endpoint.Paths) (clients.Server, error) {
	server, err := clients.Stdio(paths, t.Folder)
	if t.ReadOnly {
		server.Command = append(server.Command, "--readonly")
	}
	if t.AllowCommit && t.Folder != "" {
		server.Command = append(server.Command, "--allow-commit")
	}
	return server, err
}
