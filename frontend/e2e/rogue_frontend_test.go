package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"devrunner/frontend/e2e/harness"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

// callDirectly calls a tool over gRPC, claiming the client's consent.
func (s *sweep) callDirectly(t *testing.T, conn *grpc.ClientConn, tool *catalog.Method, args harness.Args) error {
	encoded, err := json.Marshal(args)
	mustSucceed(t, err)
	request, err := tool.Decode(encoded, s.set)
	mustSucceed(t, err)
	stream, err := conn.NewStream(metadata.AppendToOutgoingContext(t.Context(), endpoint.ConfirmKey, "true"), &grpc.StreamDesc{ServerStreams: true}, tool.Path)
	mustSucceed(t, err)
	mustSucceed(t, errors.Join(stream.SendMsg(request), stream.CloseSend()))
	for {
		response := tool.NewResponse()
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		structured, _ := new(catalog.Encoder).Encode(tool, response)
		s.learn(gjson.Parse(string(structured)))
	}
}

// Each refusal is followed by the same calls with the ban lifted, to show that the ban alone stopped them.
func TestAFrontendThatIgnoresTheRulesChangesNothing(t *testing.T) {
	inBothSets(t, func(t *testing.T, set pb.ToolSet) {
		h := sandboxHost(t)
		s := newSweep(t, h, set, h.Project("app", harness.Files{"package.json": sweptScript}))
		connect := func(isReadOnly bool) *grpc.ClientConn {
			terms := &pb.Grant{}
			if set == pb.ToolSet_TOOL_SET_WORKSPACE {
				terms = s.grant()
			}
			terms.ReadOnly = isReadOnly
			grant := h.Grant(terms)
			return h.Conn(grant.Socket, grant.Credential)
		}
		admin := pb.NewAdminServiceClient(h.OwnerConn())
		setReadOnly := func(isOn bool) {
			_, err := admin.SetReadOnly(t.Context(), &pb.SetReadOnlyRequest{ReadOnly: isOn})
			mustSucceed(t, err)
		}
		open, readOnly := connect(false), connect(true)
		guarded := []*harness.Folder{s.folder, h.Folder(h.Paths.ConfigDir, nil), h.Folder(h.Paths.Worktrees(), nil), h.Folder(filepath.Join(h.Paths.StateDir, "journal"), nil)}
		expectRefused := func(ban string, conn *grpc.ClientConn, tool *catalog.Method, calls []harness.Args) {
			var before []*harness.Snapshot
			for _, folder := range guarded {
				before = append(before, folder.Snapshot())
			}
			for _, args := range calls {
				if refusal := fault.From(s.callDirectly(t, conn, tool, args)); refusal == nil || !slices.Contains([]string{"READ_ONLY_MODE", "PROJECT_READ_ONLY", "WORKTREE_NOT_MANAGED"}, refusal.Code) {
					t.Errorf("%s: %s %v gave %v", ban, tool.Tool.GetName(), args, refusal)
				}
			}
			for _, snapshot := range before {
				snapshot.CheckUnchanged()
			}
		}
		// Branches and worktrees are how a read-only project is worked on; a job may always be stopped; GitHub has no project.
		needsNoWriteGrant := []string{"git_create_branch", "git_worktree_create", "git_worktree_remove", "job_cancel", "github_repository_create"}
		startJob := catalog.Methods()[pb.RunService_RunCommand_FullMethodName]
		mustSucceed(t, s.callDirectly(t, open, startJob, s.plainCalls(startJob)[0]))
		for _, tool := range slices.DeleteFunc(catalog.Tools(set), (*catalog.Method).ReadOnly) {
			calls := s.plainCalls(tool)
			expectRefused("read-only grant", readOnly, tool, calls)
			setReadOnly(true)
			expectRefused("read-only mode", open, tool, calls)
			setReadOnly(false)
			if set == pb.ToolSet_TOOL_SET_REGISTRY && !slices.Contains(needsNoWriteGrant, tool.Tool.GetName()) {
				h.Owner("deny", "app", "write")
				expectRefused("read-only project", open, tool, calls[:2])
				h.Owner("allow", "app", "write")
			}
			works := func(args harness.Args) bool { return s.callDirectly(t, open, tool, args) == nil }
			if !needsGitHub(tool) && !slices.ContainsFunc(calls, works) {
				t.Errorf("%s fails even when it is permitted: %v", tool.Tool.GetName(), s.callDirectly(t, open, tool, calls[0]))
			}
		}
	})
}
