package catalog_test

import (
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/proto"

	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
)

// accept takes arguments as far as a handler: through the frontend's decoder and the broker's validation.
func accept(tool *catalog.Method, set pb.ToolSet, arguments string) (proto.Message, error) {
	request, err := tool.Decode([]byte(arguments), set)
	if err != nil {
		return nil, err
	}
	return request, catalog.Validate(request, set)
}

var acceptedCalls = []struct {
	set             pb.ToolSet
	tool, arguments string
	want            proto.Message
}{
	{registry, "list_projects", "", &pb.ListProjectsRequest{}},
	{workspace, "list_directory", " null ", &pb.ListDirectoryRequest{Path: "."}},
	{workspace, "tail_file", `{"path":"a","lines":null}`, &pb.TailFileRequest{Path: "a", Lines: proto.Int32(100)}},
	{workspace, "read_file", `{"path":"\u00e9\ud83d\ude00\n","offset":5.0,"limit":1e3}`, &pb.ReadFileRequest{Path: "é😀\n", Offset: 5, Limit: 1000}},
	{workspace, "edit_file", `{"path":"a","old_text":"x","new_text":"","dry_run":true}`, &pb.EditFileRequest{Path: "a", OldText: "x", NewText: new(""), DryRun: true}},
	{workspace, "delete_file", `{"path":"a"}`, &pb.DeleteFileRequest{Path: "a"}},
	{workspace, "read_files", `{"paths":["a","b"]}`, &pb.ReadFilesRequest{Paths: []string{"a", "b"}}},
	{
		workspace, "run_command", `{"command":"true","waitSeconds":0}`,
		&pb.RunCommandRequest{Command: "true", Timeout: proto.Int32(30), Cwd: ".", WaitSeconds: proto.Int32(0)},
	},
	{
		registry, "search_text", `{"project":"p","query":"q","contextLines":2}`,
		&pb.SearchTextRequest{Project: "p", Query: "q", MaxResults: proto.Int32(100), Options: &pb.TextOptions{ContextLines: 2}, Scope: &pb.SearchScope{Path: "."}},
	},
	{
		workspace, "apply_changes", `{"changes":[{"op":"delete","path":"a"},{"op":"create","path":"b","content":""}]}`,
		&pb.ApplyChangesRequest{Changes: []*pb.FileOperation{{Op: "delete", Path: "a"}, {Op: "create", Path: "b", Content: new("")}}},
	},
}

func TestArgumentsBecomeRequestsWithTheirDefaults(t *testing.T) {
	for _, call := range acceptedCalls {
		if got, err := accept(toolNamed(t, call.set, call.tool), call.set, call.arguments); err != nil || !proto.Equal(got, call.want) {
			t.Errorf("%s %s: got %v, %v", call.tool, call.arguments, got, err)
		}
	}
}

// SECRET stands for what an error may not repeat.
var refusedCalls = []struct {
	set                     pb.ToolSet
	tool, arguments, phrase string
}{
	{workspace, "edit_file", `{"path":"a","old_text":"x","new_text":"y","dryRun":true}`, `Unknown argument "dryRun". Did you mean "dry_run"?`},
	{workspace, "read_file", `{"Path":"a"}`, `Did you mean "path"?`},
	{workspace, "read_file", `{"path":"a","zzzzzzzz":"SECRET"}`, `"zzzzzzzz". Valid: path, offset,`},
	{workspace, "read_file", `{"path":"a","project":"SECRET"}`, `Unknown argument "project"`},
	{workspace, "glob_files", `{"pattern":"a","scope":{}}`, `Unknown argument "scope"`},
	{registry, "list_projects", `{"project":"p"}`, "takes none"},
	{workspace, "apply_changes", `{"changes":[{"op":"delete","path":"a"},{"pth":"SECRET"}]}`, `"pth" in changes[1]. Did you mean "path"?`},
	{workspace, "read_file", `{"` + strings.Repeat("n", 100_000) + `":1}`, "Unknown argument"},

	{workspace, "read_file", `"SECRET"`, "arguments must be an object, not a string"},
	{workspace, "read_file", `{"path":["SECRET"]}`, "path must be a string, not an array"},
	{workspace, "read_file", `{"path":` + strings.Repeat("[", 100_000), "path must be a string"},
	{workspace, "read_file", `{"limit":"SECRET"}`, "limit must be an integer, not a string"},
	{workspace, "list_directory", `{"recursive":"false"}`, "recursive must be true or false"},
	{workspace, "read_files", `{"paths":"SECRET"}`, "paths must be an array"},
	{workspace, "read_files", `{"paths":["a",null]}`, "paths[1] must be a string, not null"},
	{workspace, "read_file", `{"limit":1.5}`, "not a fraction"},
	{workspace, "read_file", `{"limit":4294967297}`, "limit is out of range"},
	{workspace, "read_file", `{"limit":1e999}`, "limit is out of range"},

	{workspace, "read_file", `{"path":"a","path":"SECRET"}`, "given twice"},
	{workspace, "read_file", `{"path":"SECRET\ud800"}`, "path is not valid JSON"},
	{workspace, "read_file", "{\"path\":\"SECRET\xff\"}", "path is not valid JSON"},
	{workspace, "read_file", `{"path":"SECRET"`, "not valid JSON"},
	{workspace, "read_file", `{"path":"a"} "SECRET"`, "not valid JSON"},

	{registry, "read_file", `{"path":"a"}`, "project is required"},
	{workspace, "read_file", `{"path":""}`, "path is required and may not be empty"},
	{workspace, "write_file", `{"path":"a","content":null}`, "content is required"},
	{registry, "delete_file", `{"project":"p","path":"a"}`, "expectedSha256 is required"},
	{workspace, "delete_file", `{"path":"a","expectedSha256":"SECRET"}`, "expectedSha256 must match"},
	{workspace, "apply_changes", `{"changes":[{"op":"SECRET","path":"a"}]}`, "changes[0].op must be one of"},
	{workspace, "tail_file", `{"path":"a","lines":0}`, "lines is too small"},
	{workspace, "search_files", `{"pattern":"a","contextLines":21}`, "contextLines is too large"},
	{workspace, "search_files", `{"pattern":"` + strings.Repeat("SECRET", 1000) + `"}`, "pattern is too large: 6000 characters"},
	{workspace, "read_files", `{"paths":[` + strings.Repeat(`"a",`, 20) + `"a"]}`, "the most is 20"},
}

func TestBadArgumentsAreNamedAndNeverQuoted(t *testing.T) {
	for _, call := range refusedCalls {
		_, err := accept(toolNamed(t, call.set, call.tool), call.set, call.arguments)
		if err == nil || !strings.Contains(err.Error(), call.phrase) || strings.Contains(err.Error(), "SECRET") || len(err.Error()) > 500 {
			t.Errorf("%s %.100s: got %.600v, want %q", call.tool, call.arguments, err, call.phrase)
		}
	}
}

// FuzzDecode holds the decoder to the published schemas: it takes nothing that they rule out, and what it takes can be sent.
func FuzzDecode(f *testing.F) {
	for _, call := range acceptedCalls {
		f.Add(call.arguments)
	}
	for _, call := range refusedCalls {
		f.Add(call.arguments[:min(len(call.arguments), 200)])
	}
	schemas := map[*catalog.Method][2]*jsonschema.Schema{}
	for _, method := range catalog.Methods() {
		if method.Tool != nil {
			schemas[method] = [2]*jsonschema.Schema{compile(f, method.InputSchema(sets[0])), compile(f, method.InputSchema(sets[1]))}
		}
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		for tool, bySet := range schemas {
			for i, set := range sets {
				request, err := accept(tool, set, arguments)
				if err != nil || strings.TrimSpace(arguments) == "" {
					continue
				}
				if _, err := proto.Marshal(request); err != nil {
					t.Fatalf("%s: %v", tool.Path, err)
				}
				if given := withoutBlanks(parse(t, []byte(arguments))); given != nil && bySet[i].Validate(given) != nil {
					t.Fatalf("%s took what its schema rules out: %v", tool.Path, bySet[i].Validate(given))
				}
			}
		}
	})
}

// withoutBlanks drops the members that count as left out: null, and "" where it is not required.
func withoutBlanks(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if mayBeEmpty := name == "content" || name == "newText" || name == "new_text"; withoutBlanks(member) == nil || member == "" && !mayBeEmpty {
				delete(value, name)
			}
		}
	case []any:
		for _, item := range value {
			withoutBlanks(item)
		}
	}
	return value
}
