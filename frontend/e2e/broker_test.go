package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

func TestOneBrokerAtATime(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	expectSame(t, fmt.Sprint(permissionsOf(t, h.Paths.StateDir), permissionsOf(t, h.Paths.Socket)), "-rwx------ -rw-------")
	if second := h.TryOwner("broker"); second.Code != 1 || !strings.Contains(second.Stderr, "already running") {
		t.Fatalf("%+v", second)
	}
	h.KillBroker()
	h.StartBroker()
	expectSame(t, gjson.Get(h.Owner("status", "--json"), "pid").Int(), int64(h.Broker.Pid))
	expectSame(t, h.Broker.Stop().Code, 0)
	if _, err := os.Lstat(h.Paths.Socket); err == nil {
		t.Fatal("a graceful stop left the socket")
	}
}

// isPermitted sends an empty request, which a permitted RPC mostly refuses for another reason.
func isPermitted(t *testing.T, conn *grpc.ClientConn, method *catalog.Method) bool {
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, method.Path)
	mustSucceed(t, err)
	_ = stream.SendMsg(&emptypb.Empty{})
	mustSucceed(t, stream.CloseSend())
	return !fault.Is(stream.RecvMsg(&emptypb.Empty{}), "NOT_PERMITTED")
}

func TestAuthorityComesFromTheSocketAndTheCredential(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Project("app", harness.Files{"a.txt": "a"})
	grant := h.Workspace(h.Folder("folder", harness.Files{"a.txt": "workspace"}).Dir)
	owner, tool := h.Secret(h.Paths.OwnerCredential()), h.Secret(h.Paths.ToolCredential())
	isOpen := func(method *catalog.Method) bool { return method.Class == pb.Class_CLASS_OPEN }
	serves := func(set pb.ToolSet) func(*catalog.Method) bool {
		return func(method *catalog.Method) bool {
			return method.In(set) || method.Path == pb.GrantService_DescribeGrant_FullMethodName || set == pb.ToolSet_TOOL_SET_REGISTRY && isOpen(method)
		}
	}
	nothing := func(*catalog.Method) bool { return false }
	for name, caller := range map[string]struct {
		conn *grpc.ClientConn
		may  func(*catalog.Method) bool
	}{
		"no credential":               {h.Conn(h.Paths.Socket, ""), isOpen},
		"a frontend":                  {h.ToolConn(), serves(pb.ToolSet_TOOL_SET_REGISTRY)},
		"a workspace":                 {h.Conn(grant.Socket, grant.Credential), serves(pb.ToolSet_TOOL_SET_WORKSPACE)},
		"a workspace, main socket":    {h.Conn(h.Paths.Socket, grant.Credential), isOpen},
		"a frontend, grant's socket":  {h.Conn(grant.Socket, tool), nothing},
		"the owner on grant's socket": {h.Conn(grant.Socket, owner), nothing},
	} {
		for _, method := range catalog.Methods() {
			if got := isPermitted(t, caller.conn, method); got != caller.may(method) {
				t.Errorf("%s: %s permitted: %v", name, method.Path, got)
			}
		}
		if _, err := healthpb.NewHealthClient(caller.conn).Check(t.Context(), &healthpb.HealthCheckRequest{}); (err == nil) != caller.may(catalog.Methods()[pb.AdminService_GetStatus_FullMethodName]) {
			t.Errorf("%s: health gave %v", name, err)
		}
	}
	_, err := pb.NewFileServiceClient(h.Conn(grant.Socket, grant.Credential)).ReadFile(t.Context(), &pb.ReadFileRequest{Project: "app", Path: "a.txt"})
	expectSame(t, fault.From(err).Code, "INVALID_ARGUMENT")
}

func TestReadOnlyModeCoversEveryFrontendAndLasts(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.txt": "a"})
	client := h.Stdio()
	h.Owner("readonly", "on")
	h.RestartBroker()
	write := harness.Args{"path": "new", "content": ""}
	h.Workspace(app.Dir).Stdio().Fail("write_file", write, "read-only mode")
	client.Fail("write_file", inApp(write), "read-only mode")
	client.Fail("git_worktree_create", inApp(harness.Args{"branch": "mcp/x"}), "read-only mode")
	expectSame(t, client.Call("list_projects", harness.Args{}).Str("projects.0.mode"), "READ_ONLY")
	h.Owner("readonly", "off")
	client.Call("write_file", write)
}

func TestEveryCallIsAuditedWithoutItsContent(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.txt": "a"})
	client := h.Stdio()
	client.Call("create_file", inApp(harness.Args{"path": "new\nline", "content": "MARKER"}))
	client.Fail("create_file", inApp(harness.Args{"path": ".env", "content": "MARKER"}))
	client.Fail("create_file", inApp(harness.Args{"path": "x", "contents": "MARKER"}))
	var outcomes []string
	for _, line := range h.Audit("create_file") {
		outcomes = append(outcomes, line.Get("result").Str+" "+line.Get("code").Str)
		expectSame(t, strings.Contains(line.Raw, "MARKER"), false)
	}
	expectSame(t, strings.Join(outcomes, ","), "started ,ok ,started ,refused SENSITIVE_PATH,refused INVALID_ARGUMENT")
	expectSame(t, h.Audit("create_file")[1].Get("arguments.path").Str, "new\nline")
	expectSame(t, permissionsOf(t, h.Paths.AuditLog()), 0o600)

	// Even root cannot append to a folder.
	mustSucceed(t, os.Remove(h.Paths.AuditLog()))
	mustSucceed(t, os.Mkdir(h.Paths.AuditLog(), 0o700))
	client.Fail("create_file", inApp(harness.Args{"path": "unrecorded", "content": ""}), "AUDIT_LOG_FAILED")
	client.Fail("run_script", inApp(harness.Args{"script": "test"}), "AUDIT_LOG_INIT_FAILED")
	expectSame(t, app.Has("unrecorded"), false)
	client.Call("read_file", inApp(harness.Args{"path": "a.txt"}))
	mustSucceed(t, os.Remove(h.Paths.AuditLog()))
	client.Call("create_file", inApp(harness.Args{"path": "recorded", "content": ""}))
}
