// Package catalog derives the tool list from the proto descriptors, where each
// tool is defined once, on its RPC.
package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "devrunner/proto/devrunner/v1"
)

// ProjectField names the argument that selects a project. The workspace set does not have it.
const ProjectField = "project"

// Method is one RPC with its options.
type Method struct {
	// Path is the RPC's name on the wire: /package.Service/Method.
	Path       string
	Descriptor protoreflect.MethodDescriptor
	Class      pb.Class
	// Tool is nil for an RPC that is not an MCP tool.
	Tool *pb.Tool
}

// ReadOnly reports whether the tool changes nothing.
func (m *Method) ReadOnly() bool {
	return m.Class == pb.Class_CLASS_READ || m.Tool.GetOnlyReads()
}

// In reports whether the RPC is a tool of the set.
func (m *Method) In(set pb.ToolSet) bool {
	return slices.Contains(m.Tool.GetSets(), set)
}

// Methods returns every RPC of devrunner by its path.
var Methods = sync.OnceValue(func() map[string]*Method {
	methods := map[string]*Method{}
	protoregistry.GlobalFiles.RangeFilesByPackage("devrunner.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := describe(service.Methods().Get(j))
				methods[method.Path] = method
			}
		}
		return true
	})
	return methods
})

func describe(rpc protoreflect.MethodDescriptor) *Method {
	class, _ := proto.GetExtension(rpc.Options(), pb.E_Class).(pb.Class)
	tool, _ := proto.GetExtension(rpc.Options(), pb.E_Tool).(*pb.Tool)
	return &Method{Path: fmt.Sprintf("/%s/%s", rpc.Parent().FullName(), rpc.Name()), Descriptor: rpc, Class: class, Tool: tool}
}

// Tools returns the tools of a set, sorted by name.
func Tools(set pb.ToolSet) []*Method {
	var tools []*Method
	for _, method := range Methods() {
		if method.In(set) {
			tools = append(tools, method)
		}
	}
	slices.SortFunc(tools, func(a, b *Method) int { return cmp.Compare(a.Tool.GetName(), b.Tool.GetName()) })
	return tools
}

// Field is a message's field with its options.
type Field struct {
	protoreflect.FieldDescriptor
	// Rules is nil for a field without options; its getters then give zero values.
	Rules *pb.Field
}

// IsArgumentIn reports whether callers of the set may pass this request field.
func (f Field) IsArgumentIn(set pb.ToolSet) bool {
	return set != pb.ToolSet_TOOL_SET_WORKSPACE || f.Name() != ProjectField
}

// IsRequiredIn reports whether callers of the set must pass this request field.
func (f Field) IsRequiredIn(set pb.ToolSet) bool {
	requiredIn := f.Rules.GetRequiredIn()
	return f.IsArgumentIn(set) && (f.Rules.GetRequired() || requiredIn == set && requiredIn != pb.ToolSet_TOOL_SET_UNSPECIFIED)
}

var fieldsByMessage sync.Map

// Fields returns a message's fields in the order of their declaration.
func Fields(message protoreflect.MessageDescriptor) []Field {
	if cached, ok := fieldsByMessage.Load(message); ok {
		return cached.([]Field)
	}
	fields := make([]Field, message.Fields().Len())
	for i := range fields {
		descriptor := message.Fields().Get(i)
		rules, _ := proto.GetExtension(descriptor.Options(), pb.E_Field).(*pb.Field)
		fields[i] = Field{FieldDescriptor: descriptor, Rules: rules}
	}
	fieldsByMessage.Store(message, fields)
	return fields
}
