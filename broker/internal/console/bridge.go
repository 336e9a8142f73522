package console

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/dynamicpb"

	"devrunner/broker/internal/owner"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

// bridged lists every RPC that the page can reach, which it names by the last element.
var bridged = []string{
	pb.AdminService_GetStatus_FullMethodName,
	pb.AdminService_SetReadOnly_FullMethodName,
	pb.AdminService_DescribeRegistry_FullMethodName,
	pb.AdminService_AddProject_FullMethodName,
	pb.AdminService_RemoveProject_FullMethodName,
	pb.AdminService_SetPermission_FullMethodName,
	pb.AdminService_ListGrants_FullMethodName,
	pb.AdminService_UpdateGrant_FullMethodName,
	pb.ChangeAdminService_ListChanges_FullMethodName,
	pb.ChangeAdminService_UndoChange_FullMethodName,
	pb.FolderAdminService_ListFolders_FullMethodName,
	pb.OperationsAdminService_Diagnose_FullMethodName,
	pb.OperationsAdminService_ReadAuditLog_FullMethodName,
	pb.ReviewAdminService_ListPending_FullMethodName,
	pb.ReviewAdminService_GetReview_FullMethodName,
	pb.ReviewAdminService_Land_FullMethodName,
	pb.ReviewAdminService_RemoveWorktree_FullMethodName,
	pb.RunAdminService_ShowScripts_FullMethodName,
	pb.RunAdminService_ApproveScripts_FullMethodName,
	pb.RunAdminService_RevokeScripts_FullMethodName,
	pb.RunAdminService_SetKillSwitch_FullMethodName,
	pb.RunAdminService_ListJobs_FullMethodName,
	pb.RunAdminService_FollowJob_FullMethodName,
	pb.RunAdminService_CancelJob_FullMethodName,
}

// bridge turns the page's JSON into calls of the broker, by the RPCs' descriptors.
type bridge struct {
	paths    endpoint.Paths
	conn     *grpc.ClientConn
	reviving sync.Mutex
}

func (b *bridge) relay(ctx context.Context, name string, encoded []byte, send func(any) error) error {
	index := slices.IndexFunc(bridged, func(path string) bool { return string(catalog.Methods()[path].Descriptor.Name()) == name })
	if index < 0 {
		return fault.NotFound("METHOD_UNKNOWN", "The console has no method %.100q.", name)
	}
	method := catalog.Methods()[bridged[index]]
	request := dynamicpb.NewMessage(method.Descriptor.Input())
	if err := protojson.Unmarshal(encoded, request); err != nil {
		return errMalformed(err)
	}
	if err := b.revive(ctx); err != nil {
		return err
	}
	// On the wire a unary call is a stream of one message.
	stream, err := b.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method.Path)
	if err == nil {
		err = stream.SendMsg(request)
	}
	for err == nil {
		response := dynamicpb.NewMessage(method.Descriptor.Output())
		if err = stream.RecvMsg(response); err == nil {
			encoded, err = protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(response)
		}
		if err == nil {
			err = send(json.RawMessage(encoded))
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// revive starts a broker once a call has found none, and cuts gRPC's wait before the next dial short.
func (b *bridge) revive(ctx context.Context) error {
	b.reviving.Lock()
	defer b.reviving.Unlock()
	if b.conn.GetState() != connectivity.TransientFailure {
		return nil
	}
	if err := owner.EnsureBroker(ctx, b.paths); err != nil {
		return fault.Unavailable("BROKER_UNAVAILABLE", "%v", err)
	}
	b.conn.ResetConnectBackoff()
	return nil
}
