package github_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"devrunner/broker/internal/atomicfile"
	"devrunner/broker/internal/github"
	"devrunner/broker/internal/service"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

const token = "ghp_0nlyF0rTests"

// mockGitHub implements repos/get and repos/create-in-org of GitHub's OpenAPI description (2022-11-28).
type mockGitHub struct {
	*httptest.Server
	mutex sync.Mutex
	// repositories holds each one by its lower-case full name.
	repositories map[string]map[string]any
	requests     []string
	lastCreation map[string]any
	// intercept answers in the mock's place if it returns true.
	intercept  func(http.ResponseWriter, *http.Request) bool
	tokenReads int
	hasNoToken bool
}

// fullRepository holds every property that the description's full-repository schema requires.
func fullRepository(owner, name, visibility string) map[string]any {
	fullName, api := owner+"/"+name, "https://api.github.com/repos/"+owner+"/"+name
	user := map[string]any{"login": owner, "id": 1, "node_id": "O_1", "type": "Organization", "site_admin": false, "gravatar_id": "", "url": api}
	for link := range strings.FieldsSeq("avatar events followers following gists html organizations received_events repos starred subscriptions") {
		user[link+"_url"] = "https://api.github.com/users/" + owner + "/" + link
	}
	repository := map[string]any{
		"id": 2, "node_id": "R_2", "name": name, "full_name": fullName, "owner": user, "url": api,
		"private": visibility != "public", "visibility": visibility, "default_branch": "main",
		"html_url": "https://github.com/" + fullName, "clone_url": "https://github.com/" + fullName + ".git",
	}
	for names, value := range map[string]any{
		"description homepage language license mirror_url":                                                                              nil,
		"fork archived disabled has_issues has_projects has_wiki has_pages has_discussions":                                             false,
		"created_at updated_at pushed_at":                                                                                               "2011-01-26T19:01:12Z",
		"size forks forks_count open_issues open_issues_count stargazers_count watchers watchers_count network_count subscribers_count": 0,
	} {
		for name := range strings.FieldsSeq(names) {
			repository[name] = value
		}
	}
	for link := range strings.FieldsSeq(`archive assignees blobs branches collaborators comments commits compare contents contributors
		deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages
		merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees`) {
		repository[link+"_url"] = api + "/" + link
	}
	return repository
}

func reply(w http.ResponseWriter, status int, body any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func basicError(message string) map[string]any {
	return map[string]any{"message": message, "documentation_url": "https://docs.github.com/rest"}
}

func validationError(field, message string) map[string]any {
	body := basicError("Repository creation failed.")
	body["errors"] = []any{map[string]any{"resource": "Repository", "code": "custom", "field": field, "message": message}}
	return body
}

func (m *mockGitHub) put(owner, name, visibility string) map[string]any {
	repository := fullRepository(owner, name, visibility)
	m.repositories[strings.ToLower(owner+"/"+name)] = repository
	return repository
}

func (m *mockGitHub) get(w http.ResponseWriter, r *http.Request) {
	if repository := m.repositories[strings.ToLower(r.PathValue("owner")+"/"+r.PathValue("repo"))]; repository != nil {
		reply(w, http.StatusOK, repository)
		return
	}
	reply(w, http.StatusNotFound, basicError("Not Found"))
}

func (m *mockGitHub) create(w http.ResponseWriter, r *http.Request) {
	m.lastCreation = nil
	_ = json.NewDecoder(r.Body).Decode(&m.lastCreation)
	name, _ := m.lastCreation["name"].(string)
	visibility, _ := m.lastCreation["visibility"].(string)
	switch visibility = cmp.Or(visibility, "public"); {
	case name == "" || !slices.Contains([]string{"public", "private"}, visibility):
		reply(w, http.StatusUnprocessableEntity, validationError("name", "invalid request"))
	case m.repositories[strings.ToLower(r.PathValue("org")+"/"+name)] != nil:
		reply(w, http.StatusUnprocessableEntity, validationError("name", "name already exists on this account"))
	default:
		reply(w, http.StatusCreated, m.put(r.PathValue("org"), name, visibility))
	}
}

func (m *mockGitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.requests = append(m.requests, r.Method+" "+r.URL.RequestURI())
	routes := http.NewServeMux()
	routes.HandleFunc("GET api.github.com/repos/{owner}/{repo}", m.get)
	routes.HandleFunc("POST api.github.com/orgs/{org}/repos", m.create)
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token:
		reply(w, http.StatusUnauthorized, basicError("Bad credentials"))
	case !strings.HasPrefix(r.UserAgent(), "devrunner/") || r.Header.Get("X-GitHub-Api-Version") != "2022-11-28":
		reply(w, http.StatusBadRequest, basicError("a required header is missing"))
	case m.intercept == nil || !m.intercept(w, r):
		routes.ServeHTTP(w, r)
	}
}

func (m *mockGitHub) readToken(context.Context) (string, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.tokenReads++; m.hasNoToken {
		return "", fault.Conflict("GITHUB_CREDENTIAL_MISSING", "No token.")
	}
	return token, nil
}

// with runs code that reads or changes the mock's state.
func (m *mockGitHub) with(do func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	do()
}

// fixture is a whole broker in this process, reached as a frontend reaches it.
type fixture struct {
	pb.GitHubServiceClient
	t     *testing.T
	mock  *mockGitHub
	paths endpoint.Paths
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) *fixture {
	mock := &mockGitHub{repositories: map[string]map[string]any{}}
	mock.Server = httptest.NewUnstartedServer(mock)
	mock.Config.ErrorLog = log.New(io.Discard, "", 0)
	mock.StartTLS()
	t.Cleanup(mock.Close)
	github.UseMock(t, mock.Server, mock.readToken)

	// A folder named after the test would make the socket's path too long.
	home := must(os.MkdirTemp("/tmp", "gh"))
	f := &fixture{t: t, mock: mock, paths: endpoint.Under(home)}
	credential := must(endpoint.Secret(f.paths.ToolCredential()))
	f.configure(`{"enabled": true, "allowedOrganizations": ["Acme"]}`)
	core := must(service.New(f.paths, zap.NewNop(), false))
	served := make(chan error, 1)
	go func() { served <- core.Server.Serve(t.Context(), core.Jobs.Close) }()
	conn := must(endpoint.Dial(f.paths.Socket, credential))
	t.Cleanup(func() {
		_ = conn.Close()
		if err := cmp.Or(<-served, core.Close()); err != nil {
			t.Error(err)
		}
		if logged, _ := os.ReadFile(f.paths.AuditLog()); strings.Contains(string(logged), token) {
			t.Error("the audit log holds the token")
		}
		_ = os.RemoveAll(home)
	})
	must(pb.NewAdminServiceClient(conn).GetStatus(t.Context(), &pb.GetStatusRequest{}, grpc.WaitForReady(true)))
	f.GitHubServiceClient = pb.NewGitHubServiceClient(conn)
	return f
}

func (f *fixture) configure(settings string) {
	if err := atomicfile.Write(f.paths.Registry(), fmt.Appendf(nil, `{"projects": {}, "github": %s}`, settings)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) info(organization, name string) (*pb.GetRepositoryResponse, error) {
	return f.GetRepository(f.t.Context(), &pb.GetRepositoryRequest{Organization: organization, Repository: name})
}

func (f *fixture) create(organization, name, visibility string) (*pb.CreateRepositoryResponse, error) {
	return f.CreateRepository(f.t.Context(), &pb.CreateRepositoryRequest{Organization: organization, Name: name, Visibility: visibility})
}

func (f *fixture) expectError(err error, code string, phrases ...string) {
	f.t.Helper()
	if !fault.Is(err, code) {
		f.t.Fatalf("got %v, want %s", fault.From(err), code)
	}
	said := fault.From(err).Error()
	if strings.Contains(said, token) || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(said, phrase) }) {
		f.t.Errorf("got %q, want %q and no token", said, phrases)
	}
}

// expectRequests checks what GitHub was asked since the last check.
func (f *fixture) expectRequests(want ...string) {
	f.t.Helper()
	f.mock.with(func() {
		if !slices.Equal(f.mock.requests, want) {
			f.t.Errorf("GitHub was asked %q, want %q", f.mock.requests, want)
		}
		f.mock.requests = nil
	})
}

func (f *fixture) expectAudit(want map[string]any) {
	f.t.Helper()
	lines := strings.Split(strings.TrimSpace(string(must(os.ReadFile(f.paths.AuditLog())))), "\n")
	var last map[string]any
	_ = json.Unmarshal([]byte(lines[len(lines)-1]), &last)
	for name, value := range want {
		if got, ok := last[name]; !ok || got != value {
			f.t.Errorf("audit field %s is %v, want %v", name, got, value)
		}
	}
}

// answer makes the mock give one answer to every request of a method.
func (f *fixture) answer(method string, status int, body any, header ...string) {
	f.mock.with(func() {
		f.mock.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == method {
				for pair := range slices.Chunk(header, 2) {
					w.Header().Set(pair[0], pair[1])
				}
				reply(w, status, body)
			}
			return r.Method == method
		}
	})
}
