package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"devrunner/broker/internal/policy"
	"devrunner/proto/catalog"
)

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	method := catalog.Methods()[info.FullMethod]
	if method == nil {
		if err := permitStandard(ctx); err != nil {
			return nil, err
		}
		return handle(ctx, request)
	}
	gate := s.newGate(ctx, method)
	defer func() { err = gate.close(err, recover()) }()
	if err := gate.admit(request.(proto.Message)); err != nil {
		return nil, err
	}
	if response, err = handle(gate.ctx, request); err != nil {
		return nil, err
	}
	gate.complete(response.(proto.Message))
	return response, nil
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	method := catalog.Methods()[info.FullMethod]
	if method == nil {
		if err := permitStandard(stream.Context()); err != nil {
			return err
		}
		return handle(service, stream)
	}
	gate := s.newGate(stream.Context(), method)
	defer func() { err = gate.close(err, recover()) }()
	return handle(service, &gatedStream{ServerStream: stream, gate: gate})
}

// permitStandard guards gRPC's own health and reflection services, which a grant's socket does not offer.
func permitStandard(ctx context.Context) error {
	if callerOf(ctx).Grant != nil {
		return policy.ErrNotPermitted
	}
	return nil
}

// gatedStream admits the one request of a server stream, which generated code receives before it calls the handler.
type gatedStream struct {
	grpc.ServerStream
	gate *gate
}

func (g *gatedStream) Context() context.Context { return g.gate.ctx }

func (g *gatedStream) RecvMsg(request any) error {
	if err := g.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	return g.gate.admit(request.(proto.Message))
}

func (g *gatedStream) SendMsg(response any) error {
	g.gate.complete(response.(proto.Message))
	return g.ServerStream.SendMsg(response)
}
