// Package server is the broker's gRPC server: its sockets, and the gate that
// every call passes to be authorised, validated and audited.
package server

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/policy"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
)

const (
	// maxCallsPerConnection makes further calls wait, which bounds the memory that one frontend can take.
	maxCallsPerConnection = 64
	stopGrace             = 10 * time.Second
)

// Server serves the broker's socket and those of its grants.
type Server struct {
	paths  endpoint.Paths
	policy *policy.Policy
	audit  *audit.Log
	log    *zap.Logger
	grpc   *grpc.Server

	// stopping ends the streams that would otherwise keep a graceful stop waiting.
	stopping context.Context
	stop     context.CancelFunc

	connections atomic.Int32
	// Activity receives a value after a connection opens or closes.
	Activity   chan struct{}
	statistics statistics

	grantsMutex sync.Mutex
	grants      map[string]*grant
}

// New returns a server with no service registered.
func New(paths endpoint.Paths, rules *policy.Policy, auditLog *audit.Log, log *zap.Logger) *Server {
	s := &Server{paths: paths, policy: rules, audit: auditLog, log: log, Activity: make(chan struct{}, 1), grants: map[string]*grant{}}
	s.statistics.tools = map[string]*toolCounts{}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(
		grpc.UnaryInterceptor(s.interceptUnary),
		grpc.StreamInterceptor(s.interceptStream),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(endpoint.MaxRequestBytes),
		grpc.MaxSendMsgSize(endpoint.MaxResponseBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxHeaderListSize(16<<10),
		grpc.StaticStreamWindowSize(endpoint.WindowBytes),
		grpc.StaticConnWindowSize(endpoint.WindowBytes),
		// Reusing goroutines spares each call the growth of a fresh stack.
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))),
	)
	return s
}

// RegisterService implements grpc.ServiceRegistrar.
func (s *Server) RegisterService(description *grpc.ServiceDesc, handler any) {
	s.grpc.RegisterService(description, handler)
}

// checkClasses refuses to serve an RPC that policy cannot judge.
func checkClasses(services map[string]grpc.ServiceInfo) error {
	for service, info := range services {
		for _, rpc := range info.Methods {
			path := "/" + service + "/" + rpc.Name
			if method := catalog.Methods()[path]; method == nil || method.Class == pb.Class_CLASS_UNSPECIFIED || rpc.IsClientStream {
				return fmt.Errorf("%s has no permission class, or takes a stream", path)
			}
		}
	}
	return nil
}

// Serve answers calls until ctx ends or Stop is called, then lets running calls
// finish. onStop runs first, to end the work that they may be waiting for.
func (s *Server) Serve(ctx context.Context, onStop func()) error {
	if err := checkClasses(s.grpc.GetServiceInfo()); err != nil {
		return err
	}
	checks := health.NewServer()
	healthpb.RegisterHealthServer(s.grpc, checks)
	reflection.Register(s.grpc)
	main, err := s.openMainDoor()
	if err != nil {
		return err
	}
	s.log.Info("serving", zap.String("socket", s.paths.Socket), zap.String("version", endpoint.Version))
	failed := make(chan error, 1)
	go func() { failed <- s.grpc.Serve(main) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	case <-s.stopping.Done():
	}
	s.log.Info("stopping")
	checks.Shutdown()
	s.stop()
	onStop()
	defer time.AfterFunc(stopGrace, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	return err
}

// Stop makes Serve return.
func (s *Server) Stop() { s.stop() }

// Connections counts the open connections on all sockets.
func (s *Server) Connections() int32 { return s.connections.Load() }

func (s *Server) openMainDoor() (*door, error) {
	owner, err := endpoint.Secret(s.paths.OwnerCredential())
	if err != nil {
		return nil, err
	}
	tool, err := endpoint.Secret(s.paths.ToolCredential())
	if err != nil {
		return nil, err
	}
	return s.openDoor(s.paths.Socket, func(credential string) policy.Caller {
		caller := policy.Caller{IsOwner: matches(credential, owner)}
		if caller.IsOwner || matches(credential, tool) {
			caller.Set = pb.ToolSet_TOOL_SET_REGISTRY
		}
		return caller
	})
}

func (s *Server) openDoor(socket string, identify func(string) policy.Caller) (*door, error) {
	if err := checkFolder(filepath.Dir(socket)); err != nil {
		return nil, err
	}
	listener, err := endpoint.ListenUnix(s.stopping, socket)
	if err != nil {
		return nil, err
	}
	return &door{UnixListener: listener, identify: identify, open: map[*doorConn]struct{}{}, onChange: func(change int32) {
		s.connections.Add(change)
		signal(s.Activity)
	}}, nil
}

// signal wakes the receiver of a channel with room for one value.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
