package service

import (
	"context"
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"devrunner/broker/internal/policy"
	"devrunner/broker/internal/registry"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

type adminService struct {
	pb.UnsafeAdminServiceServer
	pb.UnsafeGrantServiceServer
	*Core
}

func registerAdmin(core *Core) error {
	admin := &adminService{Core: core}
	pb.RegisterAdminServiceServer(core.Server, admin)
	pb.RegisterGrantServiceServer(core.Server, admin)
	return nil
}

func (s *adminService) GetStatus(context.Context, *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return &pb.GetStatusResponse{
		Version:       endpoint.Version,
		Protocol:      endpoint.Protocol,
		Pid:           int32(os.Getpid()),
		UptimeSeconds: int64(time.Since(s.startedAt).Seconds()),
		ReadOnly:      s.Policy.IsReadOnly(),
		OnDemand:      s.onDemand,
		Connections:   s.Server.Connections(),
		Jobs:          int32(s.Jobs.Active()),
		Goroutines:    int32(runtime.NumGoroutine()),
		HeapBytes:     int64(heap[0].Value.Uint64()),
		Tools:         s.Server.Statistics(),
	}, nil
}

func (s *adminService) SetReadOnly(_ context.Context, request *pb.SetReadOnlyRequest) (*pb.SetReadOnlyResponse, error) {
	err := s.Policy.SetReadOnly(request.GetReadOnly())
	if request.GetReadOnly() {
		s.Jobs.CancelAll("")
	}
	return &pb.SetReadOnlyResponse{}, err
}

func (s *adminService) Shutdown(context.Context, *pb.ShutdownRequest) (*pb.ShutdownResponse, error) {
	s.Server.Stop()
	return &pb.ShutdownResponse{}, nil
}

func (s *adminService) OpenGrant(request *pb.OpenGrantRequest, stream pb.AdminService_OpenGrantServer) (err error) {
	terms := request.GetGrant()
	if terms.GetFolder() != "" {
		if terms.Folder, err = s.Policy.ResolveRoot(terms.GetFolder()); err != nil {
			return err
		}
	}
	for i, host := range terms.GetDownloadHosts() {
		if terms.DownloadHosts[i], err = registry.CleanHost(host); err != nil {
			return err
		}
	}
	held := false
	err = s.Server.HoldGrant(stream.Context(), terms, request.GetCredential(), func(current *pb.Grant, socket string) error {
		terms, held = current, true
		return stream.Send(&pb.OpenGrantResponse{Grant: current, Socket: socket})
	})
	if held {
		s.stopUngrantedJobs(terms.GetFolder())
	}
	if stream.Context().Err() != nil {
		return nil
	}
	return err
}

// stopUngrantedJobs ends a workspace's commands once no grant lets them write there.
func (s *adminService) stopUngrantedJobs(folder string) {
	for _, open := range s.Server.Grants() {
		if open.GetFolder() == folder && !open.GetReadOnly() {
			return
		}
	}
	if folder != "" {
		s.Jobs.CancelAll(folder)
	}
}

func (s *adminService) ListGrants(context.Context, *pb.ListGrantsRequest) (*pb.ListGrantsResponse, error) {
	return &pb.ListGrantsResponse{Grants: s.Server.Grants()}, nil
}

func (s *adminService) UpdateGrant(_ context.Context, request *pb.UpdateGrantRequest) (_ *pb.UpdateGrantResponse, err error) {
	var folder string
	if request.Folder != nil {
		if folder, err = s.Policy.ResolveRoot(request.GetFolder()); err != nil {
			return nil, err
		}
	}
	before, after, err := s.Server.UpdateGrant(request.GetId(), func(terms *pb.Grant) {
		if folder != "" {
			terms.Folder = folder
		}
		if request.ReadOnly != nil {
			terms.ReadOnly = request.GetReadOnly()
		}
	})
	if err != nil {
		return nil, err
	}
	s.stopUngrantedJobs(before.GetFolder())
	return &pb.UpdateGrantResponse{Grant: after}, nil
}

func (s *adminService) DescribeGrant(ctx context.Context, _ *pb.DescribeGrantRequest) (*pb.DescribeGrantResponse, error) {
	caller := policy.CallOf(ctx).Caller
	return &pb.DescribeGrantResponse{Folder: caller.Grant.GetFolder(), ReadOnly: s.Policy.IsReadOnlyFor(caller)}, nil
}
