package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

const (
	plainText = "plain\n"
	// sweptScript tries for whatever a command should not see.
	sweptScript = `{"packageManager": "npm@10.0.0", "scripts": {"test": "env; cat .env ../outside/*; git log -p --all; true"}}`
)

// sweep makes up calls from the catalogue alone, so that it covers a new tool with no edit.
type sweep struct {
	set    pb.ToolSet
	folder *harness.Folder
	// worktree is a project in which scripts and commits are allowed. A workspace has none.
	worktree *harness.Folder
	url      string
	serial   int
	// learned holds the ids, cursors and worktrees that results have named, by the argument that takes them.
	learned map[string][]string
}

// newSweep grants the project "app", which holds sweptScript as its package.json, all that its tools need.
func newSweep(t *testing.T, h *harness.Host, set pb.ToolSet, app *harness.Folder) *sweep {
	harness.Need(t, "npm")
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write([]byte(plainText)) }))
	t.Cleanup(site.Close)
	app.Git("switch", "-qc", "mcp/in-place")
	h.Owner("allow", "app", "write")
	h.Owner("allow", "app", "commands")
	h.Owner("allow", "app", "download", "127.0.0.1")
	h.Owner("approve", "app", "test", "--yes")
	s := &sweep{set: set, folder: app, url: site.URL + "/file", learned: map[string][]string{}}
	if set == pb.ToolSet_TOOL_SET_REGISTRY {
		created := h.Stdio().Call("git_worktree_create", inApp(harness.Args{"branch": "mcp/scripts", "includeUncommitted": true}))
		s.worktree = h.Folder(created.Str("root"), nil)
	}
	return s
}

// grant returns the terms under which a workspace's tools all work.
func (s *sweep) grant() *pb.Grant {
	return &pb.Grant{Folder: s.folder.Dir, AllowCommit: true, DownloadHosts: []string{"127.0.0.1"}}
}

// fill gives each argument of a message the value that choose returns. It leaves out those that get nil.
func (s *sweep) fill(message protoreflect.MessageDescriptor, args harness.Args, choose func(catalog.Field) any) harness.Args {
	for _, field := range catalog.Fields(message) {
		var value any
		switch {
		case !field.IsArgumentIn(s.set):
		case field.Rules.GetInline():
			s.fill(field.Message(), args, choose)
		case field.Message() != nil:
			value = s.fill(field.Message(), harness.Args{}, choose)
		default:
			value = choose(field)
		}
		if value != nil && field.IsList() {
			value = []any{value}
		}
		if value != nil {
			args[field.JSONName()] = value
		}
	}
	return args
}

// fresh returns a name that nothing has.
func (s *sweep) fresh() string {
	s.serial++
	return fmt.Sprintf("new-%d", s.serial)
}

// existing makes a file that holds plainText.
func (s *sweep) existing() string {
	name := s.fresh() + ".txt"
	s.folder.Write(harness.Files{name: plainText})
	return name
}

// plainCalls returns harmless arguments, of which at least one set works if the tool is permitted.
func (s *sweep) plainCalls(tool *catalog.Method) []harness.Args {
	var calls []harness.Args
	paths := []string{s.existing(), s.fresh()}
	if tool.ReadOnly() {
		paths = append(paths, "package.json")
	}
	for _, path := range paths {
		calls = append(calls, s.fill(tool.Descriptor.Input(), harness.Args{}, func(field catalog.Field) any {
			if s.isNeeded(field) {
				return s.plainValue(field, path)
			}
			return nil
		}))
	}
	if calls[0]["project"] == "app" {
		s.worktree.Write(harness.Files{paths[0]: plainText})
		calls = append(calls, maps.Clone(calls[0]))
		calls[len(calls)-1]["project"] = filepath.Base(s.worktree.Dir)
	}
	return calls
}

func (s *sweep) isNeeded(field catalog.Field) bool {
	return field.IsRequiredIn(s.set) || field.Name() == "project" || field.Name() == "command" || field.Name() == "content"
}

func (s *sweep) plainValue(field catalog.Field, path string) any {
	if choices := field.Rules.GetOneOf(); len(choices) > 0 {
		return choices[0]
	}
	switch name := string(field.Name()); {
	case len(s.learned[name]) > 0:
		return s.learned[name][len(s.learned[name])-1]
	case field.Kind() == protoreflect.BoolKind:
		return true
	case field.Kind() != protoreflect.StringKind:
		return max(field.Rules.GetMin(), 1)
	case strings.HasSuffix(name, "sha256"):
		return sha256Hex(plainText)
	case name == "destination":
		return s.fresh()
	case name == "branch":
		return "mcp/" + s.fresh()
	case name == "command":
		return "touch " + s.fresh()
	default:
		words := map[string]string{"project": "app", "script": "test", "url": s.url, "old_text": "plain", "encoding": "utf-8", "organization": "org"}
		if word, ok := words[name]; ok {
			return word
		}
		return path
	}
}

func (s *sweep) learn(result gjson.Result) {
	for argument, field := range map[string]string{"job_id": "jobId", "change_id": "changeId", "cursor": "nextCursor"} {
		if value := result.Get(field).Str; value != "" {
			s.learned[argument] = append(s.learned[argument], value)
		}
	}
	if result.Get("sourceProject").Exists() && result.Get("created").Bool() {
		s.learned["worktree"] = append(s.learned["worktree"], result.Get("project").Str)
	}
}

// needsGitHub reports whether a tool can only work with a token in the owner's keyring.
func needsGitHub(tool *catalog.Method) bool { return strings.HasPrefix(tool.Tool.GetName(), "github_") }

func inBothSets(t *testing.T, test func(t *testing.T, set pb.ToolSet)) {
	t.Parallel()
	t.Run("registry", func(t *testing.T) { test(t, pb.ToolSet_TOOL_SET_REGISTRY) })
	t.Run("workspace", func(t *testing.T) { test(t, pb.ToolSet_TOOL_SET_WORKSPACE) })
}
