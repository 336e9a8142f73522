package policy

import (
	"context"

	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

// Caller is the authority that a listener and a credential establish.
type Caller struct {
	IsOwner bool
	// Set is unspecified for a caller that may use no tool.
	Set pb.ToolSet
	// Grant is nil on the broker's own socket.
	Grant *pb.Grant
}

// Call is an admitted call.
type Call struct {
	Caller
	Method *catalog.Method
	// Project is nil for an RPC that names none.
	Project *Project
	// Confirmed is the client's consent to a commit. It is no boundary.
	Confirmed bool
}

// Permit refuses an RPC that the caller may not use at all.
func (p *Policy) Permit(caller Caller, method *catalog.Method) error {
	var permitted bool
	switch method.Class {
	case pb.Class_CLASS_OPEN:
		permitted = caller.Grant == nil
	case pb.Class_CLASS_OWNER:
		permitted = caller.IsOwner
	case pb.Class_CLASS_READ, pb.Class_CLASS_WRITE, pb.Class_CLASS_EXECUTE, pb.Class_CLASS_NETWORK:
		permitted = method.In(caller.Set) || method.Tool == nil && caller.Set != pb.ToolSet_TOOL_SET_UNSPECIFIED
	case pb.Class_CLASS_UNSPECIFIED:
	}
	if !permitted {
		return ErrNotPermitted
	}
	return nil
}

// ErrNotPermitted refuses a caller without the authority for an RPC.
var ErrNotPermitted = fault.Denied("NOT_PERMITTED", "This socket and credential do not admit that call.").
	Then("Tools need the tool credential and admin calls the owner's, as `authorization: Bearer CREDENTIAL`.")

// IsReadOnlyFor reports whether the caller may change nothing at present.
func (p *Policy) IsReadOnlyFor(caller Caller) bool {
	return caller.Grant.GetReadOnly() || p.IsReadOnly()
}

// Admit checks a permitted call against the present mode and opens its project.
func (p *Policy) Admit(call *Call, request any) error {
	if call.Method.Tool == nil {
		return nil
	}
	if !call.Method.ReadOnly() && p.IsReadOnlyFor(call.Caller) {
		return fault.Denied("READ_ONLY_MODE", "devrunner is in read-only mode, so %s is refused.", call.Method.Tool.GetName()).
			Then("Read and propose instead. The owner can switch with `devrunner readonly off`.")
	}
	named, ok := request.(interface{ GetProject() string })
	if !ok {
		return nil
	}
	var err error
	if call.Set == pb.ToolSet_TOOL_SET_WORKSPACE {
		call.Project, err = p.OpenWorkspace(call.Grant.GetFolder(), call.Grant.GetDownloadHosts())
	} else {
		call.Project, err = p.Open(named.GetProject())
	}
	if err == nil {
		call.Project.onlyReads = call.Method.ReadOnly()
	}
	return err
}

type callKey struct{}

// WithCall attaches a call to its handler's context.
func WithCall(ctx context.Context, call *Call) context.Context {
	return context.WithValue(ctx, callKey{}, call)
}

// CallOf returns the call that a handler is serving.
func CallOf(ctx context.Context) *Call { return ctx.Value(callKey{}).(*Call) }

// ProjectOf returns the project of a tool whose request has a `project` field.
func ProjectOf(ctx context.Context) *Project { return CallOf(ctx).Project }
