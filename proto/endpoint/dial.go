package endpoint

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

// Version is the product's version. A release build sets it through the linker.
var Version = "0.1.0-dev"

// Protocol changes whenever a frontend and a broker of different builds could
// misread each other.
const Protocol = "1"

// Metadata keys of a call.
const (
	// AuthorizationKey carries "Bearer CREDENTIAL".
	AuthorizationKey = "authorization"
	// ProtocolKey carries the caller's Protocol. Operators' tools may leave it out.
	ProtocolKey = "devrunner-protocol"
	// ConfirmKey is "true" when the MCP client consented to a commit. It is no boundary.
	ConfirmKey = "x-confirm"
	// RefusalKey carries why the frontend could not decode the call's arguments.
	// The broker then audits and refuses the call.
	RefusalKey = "devrunner-refusal-bin"
)

// Limits of one call.
const (
	MaxRequestBytes  = 8 << 20
	MaxResponseBytes = 16 << 20
	// CallDeadline is how long the broker works on one tool call. It leaves time to answer within 45 s.
	CallDeadline = 44 * time.Second
	// WindowBytes is the fixed HTTP/2 flow-control window, which spares both ends bandwidth probes.
	WindowBytes = 4 << 20
)

// Dial returns a connection that is made on first use and remade whenever the broker comes back.
func Dial(socket, credential string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///devrunner",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(callMetadata{AuthorizationKey: "Bearer " + credential, ProtocolKey: Protocol}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: 30 * time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		grpc.WithStaticStreamWindowSize(WindowBytes),
		grpc.WithStaticConnWindowSize(WindowBytes),
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxResponseBytes), grpc.MaxCallSendMsgSize(MaxRequestBytes)),
	)
}

type callMetadata map[string]string

func (m callMetadata) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return m, nil
}

func (callMetadata) RequireTransportSecurity() bool { return false }
