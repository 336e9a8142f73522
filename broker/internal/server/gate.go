package server

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/policy"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/endpoint"
	"devrunner/proto/fault"
)

// gate takes one call from its arrival to its line in the audit log.
type gate struct {
	server  *Server
	ctx     context.Context
	cancel  func()
	call    *policy.Call
	began   time.Time
	line    audit.Fields
	notes   *audit.Notes
	isKnown bool
}

func (s *Server) newGate(ctx context.Context, method *catalog.Method) *gate {
	g := &gate{server: s, began: time.Now()}
	g.call = &policy.Call{Caller: callerOf(ctx), Method: method, Confirmed: header(ctx, endpoint.ConfirmKey) == "true"}
	g.line = audit.Fields{"tool": cmp.Or(method.Tool.GetName(), string(method.Descriptor.Name()))}
	ctx, g.notes = audit.WithNotes(policy.WithCall(ctx, g.call))
	switch {
	case method.Tool != nil:
		g.ctx, g.cancel = context.WithTimeout(ctx, endpoint.CallDeadline)
	case method.Descriptor.IsStreamingServer():
		var cancel context.CancelFunc
		g.ctx, cancel = context.WithCancel(ctx)
		detach := context.AfterFunc(s.stopping, cancel)
		g.cancel = func() { detach(); cancel() }
	default:
		g.ctx, g.cancel = context.WithCancel(ctx)
	}
	return g
}

func (g *gate) admit(request proto.Message) error {
	g.describe(request)
	if err := g.server.policy.Permit(g.call.Caller, g.call.Method); err != nil {
		return err
	}
	g.isKnown = true
	if spoken := header(g.ctx, endpoint.ProtocolKey); spoken != "" && spoken != endpoint.Protocol && g.call.Method.Tool != nil {
		return fault.Conflict("VERSION_MISMATCH", "This frontend speaks protocol %.20s, but the broker (%s) speaks %s.", spoken, endpoint.Version, endpoint.Protocol).
			Then("The owner must restart both from the same installation.")
	}
	if refusal := header(g.ctx, endpoint.RefusalKey); refusal != "" {
		return catalog.InvalidArgument("%s", refusal)
	}
	if err := catalog.Validate(request, g.call.Set); err != nil {
		return err
	}
	if err := g.server.policy.Admit(g.call, request); err != nil {
		return err
	}
	if g.call.Method.Tool == nil || g.call.Method.Class == pb.Class_CLASS_READ {
		return nil
	}
	g.line["result"] = audit.Started
	if err := g.server.audit.Write(g.line); err != nil {
		return fault.From(err).WithCode(g.call.Method.Tool.GetUnauditedCode())
	}
	return nil
}

func (g *gate) describe(request proto.Message) {
	g.line["arguments"] = audit.Arguments(request.ProtoReflect())
	if folder := g.call.Grant.GetFolder(); folder != "" {
		g.line["workspace"] = folder
	} else if named, ok := request.(interface{ GetProject() string }); ok {
		g.line["project"] = audit.Clip(named.GetProject())
	}
}

// complete makes a response name its project and hold only text that protobuf accepts.
func (g *gate) complete(response proto.Message) {
	message := response.ProtoReflect()
	if field := message.Descriptor().Fields().ByName(catalog.ProjectField); field != nil && g.call.Project != nil && !message.Has(field) {
		message.Set(field, protoreflect.ValueOfString(g.call.Project.Name))
	}
	repairText(message)
}

// repairText replaces invalid UTF-8, which file names, git and commands may all produce.
func repairText(message protoreflect.Message) {
	repair := func(value protoreflect.Value, set func(protoreflect.Value)) {
		if text := value.String(); !utf8.ValidString(text) {
			set(protoreflect.ValueOfString(strings.ToValidUTF8(text, "\uFFFD")))
		}
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		isText, isMessage := field.Kind() == protoreflect.StringKind, field.Kind() == protoreflect.MessageKind
		switch {
		case field.IsMap():
		case field.IsList():
			for i, list := 0, value.List(); i < list.Len(); i++ {
				if isText {
					repair(list.Get(i), func(repaired protoreflect.Value) { list.Set(i, repaired) })
				} else if isMessage {
					repairText(list.Get(i).Message())
				}
			}
		case isText:
			repair(value, func(repaired protoreflect.Value) { message.Set(field, repaired) })
		case isMessage:
			repairText(value.Message())
		}
		return true
	})
}

// close records the call's outcome and returns the error that the caller gets.
func (g *gate) close(err error, panicked any) error {
	g.cancel()
	if panicked != nil {
		g.server.log.Error("handler panicked", zap.String("method", g.call.Method.Path), zap.Any("panic", panicked), zap.Stack("stack"))
		err = fault.Failed("INTERNAL", "The broker hit a bug in this call.").Then("The owner can find the details in the broker's log.")
	}
	elapsed := time.Since(g.began)
	if g.call.Method.Tool != nil {
		g.server.statistics.add(g.call.Method.Tool.GetName(), elapsed, err != nil)
	}
	explained := fault.From(err)
	// Polling by the owner's own programs would drown the calls that matter.
	isPoll := g.isKnown && g.call.Method.Tool == nil && isQuery(g.call.Method)
	if !isPoll {
		g.record(explained, elapsed)
	}
	if explained == nil {
		return nil
	}
	return explained
}

func isQuery(method *catalog.Method) bool {
	return method.Descriptor.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

func (g *gate) record(failure *fault.Error, elapsed time.Duration) {
	g.line["result"], g.line["durationMs"] = audit.OK, elapsed.Milliseconds()
	if failure != nil {
		g.line["result"], g.line["code"] = audit.Refused, failure.Code
		if failure.Kind == codes.Internal || failure.Kind == codes.DeadlineExceeded || failure.Kind == codes.Canceled {
			g.line["result"] = audit.Failed
		}
	}
	g.notes.AddTo(g.line)
	if err := g.server.audit.Write(g.line); err != nil {
		g.server.log.Error("audit log cannot be written", zap.String("method", g.call.Method.Path))
	}
}
