// Package bridge translates between MCP and the broker's gRPC. It has no code
// for any one tool, and keeps nothing between calls.
package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

// callDeadline ends a call that a stuck broker leaves unanswered past its own deadline.
const callDeadline = endpoint.CallDeadline + 900*time.Millisecond

// Bridge serves one tool set.
type Bridge struct {
	// Server speaks the protocol. Every message reaches it through an Exchange.
	Server *server.MCPServer
	Set    pb.ToolSet

	broker  link
	running runningCalls
}

// New returns a bridge that connects to the broker's socket on the first call.
func New(set pb.ToolSet, socket, credential string) *Bridge {
	b := &Bridge{Set: set, broker: link{socket: socket, credential: credential}}
	b.Server = server.NewMCPServer(serverNames[set], endpoint.Version,
		server.WithTitle("devrunner"),
		server.WithInstructions(instructions[set]),
		server.WithToolCapabilities(false),
		server.WithRecovery(),
	)
	var tools []server.ServerTool
	for _, method := range catalog.Tools(set) {
		tools = append(tools, server.ServerTool{Tool: describe(method, set), Handler: b.handler(method)})
	}
	b.Server.AddTools(tools...)
	return b
}

func describe(method *catalog.Method, set pb.ToolSet) mcp.Tool {
	hints := method.Hints()
	return mcp.Tool{
		Name:            method.Tool.GetName(),
		Title:           method.Tool.GetTitle(),
		Description:     method.Tool.GetDescription(),
		RawInputSchema:  method.InputSchema(set),
		RawOutputSchema: method.OutputSchema(),
		Annotations: mcp.ToolAnnotation{
			Title:           method.Tool.GetTitle(),
			ReadOnlyHint:    &hints.ReadOnly,
			DestructiveHint: &hints.Destructive,
			IdempotentHint:  &hints.Idempotent,
			OpenWorldHint:   &hints.OpenWorld,
		},
	}
}

func (b *Bridge) handler(method *catalog.Method) server.ToolHandlerFunc {
	return func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		exchange := ctx.Value(exchangeKey{}).(*Exchange)
		response, err := b.call(ctx, exchange, method, call.Params.RawArguments)
		if err != nil {
			// An error has no structured content: clients would hold that to the output schema.
			return mcp.NewToolResultError(fault.From(err).Error()), nil
		}
		exchange.tool, exchange.response = method, response
		return &mcp.CallToolResult{}, nil
	}
}

func (b *Bridge) call(ctx context.Context, exchange *Exchange, method *catalog.Method, inEnvelope []byte) (proto.Message, error) {
	if exchange.isOverload {
		return nil, errBusy
	}
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	request, err := b.decode(method, exchange.message, inEnvelope)
	if err != nil {
		return nil, b.refuse(ctx, method, err.Error())
	}
	if exchange.Confirmed {
		ctx = metadata.AppendToOutgoingContext(ctx, endpoint.ConfirmKey, "true")
	}
	return b.broker.call(ctx, method, request, exchange.reportProgress)
}

func (b *Bridge) decode(method *catalog.Method, message *Message, inEnvelope []byte) (proto.Message, error) {
	switch {
	case message.argumentBytes > maxArgumentBytes:
		return nil, fmt.Errorf("The request is too large: its arguments take %d bytes, and the most is %d MiB. Send less at once.", message.argumentBytes, maxArgumentBytes>>20)
	case message.hasSplit:
		return method.Decode(message.arguments, b.Set)
	default:
		return method.Decode(inEnvelope, b.Set)
	}
}

// refuse has the broker audit a call that cannot be sent as it came.
func (b *Bridge) refuse(ctx context.Context, method *catalog.Method, reason string) error {
	ctx = metadata.AppendToOutgoingContext(ctx, endpoint.RefusalKey, reason)
	if _, err := b.broker.call(ctx, method, method.NewRequest(), func(string) {}); err != nil && !fault.Is(err, brokerUnavailable) {
		return err
	}
	return catalog.InvalidArgument("%s", reason)
}

// Grant asks the broker what this frontend is serving.
func (b *Bridge) Grant(ctx context.Context) (*pb.DescribeGrantResponse, error) {
	method := catalog.Methods()[pb.GrantService_DescribeGrant_FullMethodName]
	response, err := b.broker.call(ctx, method, method.NewRequest(), nil)
	grant, _ := response.(*pb.DescribeGrantResponse)
	return grant, err
}
